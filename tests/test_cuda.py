"""What only a GPU can show. `make gpu-check` runs these; they need no notebook library."""

import copy
import random

import pytest
import torch

import datainit
from datainit import models
from datainit.training import batches

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.fixture(autouse=True)
def exact():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def started(digits, network="convnet-bn"):
    model = models.build(network, digits[0][0], 10, 16)
    datainit.initialize(model, digits[0])
    return model


def losses(model, digits, **options):
    settings = {"steps": 24, "evaluations": 6, "shift": 2, "device": "cuda", "precision": "fp32"}
    settings |= {"graph": False, "erase": 6, "smoothing": 0.1}
    history = datainit.train(copy.deepcopy(model), *digits, **settings | options)
    assert history.graphed == options.get("graph", False)
    return history["val_loss"]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("network", ["convnet", "resnet"])
def test_the_graph_follows_the_eager_step(digits, network, optimizer, precision):
    model, options = started(digits, network), {"optimizer": optimizer, "precision": precision}
    eager = losses(model, digits, **options)
    assert losses(model, digits, graph=True, **options) == pytest.approx(eager, rel=0.01)
    # The comparison would notice a stale learning rate or stale augmentation.
    for stale in ({"schedule": "constant"}, {"shift": 0}):
        assert losses(model, digits, **options | stale) != pytest.approx(eager, rel=0.01)


class InPython(torch.nn.Module):
    def __init__(self, work):
        super().__init__()
        self.work, self.calls = work, 0

    def forward(self, logits):
        return self.work(self, logits)


def counting(module, logits):
    module.calls += 1
    return logits * min(1, module.calls / 10)


@pytest.mark.parametrize(
    "work",
    [
        counting,
        lambda _, logits: logits * random.uniform(0.5, 1),
        lambda _, logits: logits * torch.rand(()).item(),
        lambda _, logits: logits / max(1, logits.abs().max().item()),
        lambda _, logits: logits if logits.sum() > 0 else logits / 2,
    ],
)
def test_a_model_that_works_in_python_is_not_replayed(digits, work):
    model = started(digits).append(InPython(work))
    eager, default = (
        datainit.train(copy.deepcopy(model), *digits, steps=12, **options)
        for options in ({"graph": False}, {})
    )
    assert not default.graphed
    assert default["val_loss"] == pytest.approx(eager["val_loss"], rel=1e-3)


def test_hooks_see_every_step(digits):
    model, modes = started(digits), []
    model.register_forward_hook(lambda module, *_: modes.append(module.training))
    datainit.train(model, digits[0], steps=12)
    assert sum(modes) == 12


def test_dropout_is_drawn_afresh_on_each_replay(digits):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(784, 10))
    one_batch = digits[0][0][:1].expand(8, -1, -1, -1), digits[0][1][:1].expand(8)
    history = datainit.train(model, one_batch, epochs=10, lr=1e-30)
    assert history.graphed
    assert len(set(history["train_loss"])) == 10


def test_cuda_follows_the_cpu(digits):
    model, options = started(digits), {"optimizer": "sgd", "lr": 0.003}
    on_cpu = losses(model, digits, device="cpu", **options)
    assert losses(model, digits, **options) == pytest.approx(on_cpu, rel=0.02)


@pytest.mark.parametrize("graph", [False, True])
def test_streaming_from_the_host_changes_nothing(digits, graph, monkeypatch):
    model = started(digits)
    resident = losses(model, digits, graph=graph)
    monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    assert losses(model, digits, graph=graph) == pytest.approx(resident, rel=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("method", ["eigen", "statistics", "he", "torch"])
def test_a_model_on_the_gpu_stays_there(digits, method, dtype):
    model = models.build("resnet", digits[0][0], 10, 16).to("cuda", dtype)
    state = torch.cuda.get_rng_state()
    with torch.autocast("cuda"):
        report = datainit.initialize(model, digits[0], method)
    assert all(row.action == "set" for row in report)
    assert all(p.is_cuda and p.dtype == dtype and p.isfinite().all() for p in model.parameters())
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_heatmaps_match_the_cpus(digits):
    pytest.importorskip("captum")
    model, images = started(digits), digits[1][0][:8]
    on_cpu = datainit.heatmap(model, images, 3)
    torch.testing.assert_close(datainit.heatmap(model.cuda(), images, 3), on_cpu, atol=0.02, rtol=0)


def test_ascent_and_the_controls_match_the_cpus(digits):
    pytest.importorskip("captum")
    from datainit import ascent, controls

    model, images = started(digits), digits[1][0][:16]

    def measured():
        pictures = ascent.preferred_images(model, [0, 1], torch.full((1, 28, 28), 0.5), steps=3)
        return pictures, controls.measure(model, images, None, 0)["deletion"]["centre"]

    on_cpu = measured()
    model.cuda()
    torch.testing.assert_close(measured(), on_cpu, atol=0.05, rtol=0)
