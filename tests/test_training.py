import copy
import math

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import datainit
from datainit import InputError, models
from datainit.training import batches, hardware, loop
from datainit.training.augment import augment, draw_moves
from datainit.training.metrics import scores
from datainit.training.step import Forward, Step

CPU = torch.device("cpu")


def tiny(outputs=10):
    return nn.Sequential(
        nn.Conv2d(1, 4, 4, 4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.1), nn.Linear(196, outputs)
    )


def train(*arguments, **options):
    return datainit.train(*arguments, **{"device": "cpu"} | options)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_it_matches_a_plain_loop(digits, optimizer):
    images, labels = (part[:40] for part in digits[0])
    model = tiny()
    model[3].p = 0.0
    plain = copy.deepcopy(model)
    history = train(
        model, (images, labels), epochs=10, lr=0.01, optimizer=optimizer, precision="fp32"
    )
    weights = plain.parameters()
    updater = (
        torch.optim.Adam(weights) if optimizer == "adam" else torch.optim.SGD(weights, momentum=0.9)
    )
    losses = []
    for step in range(10):
        updater.param_groups[0]["lr"] = np.interp(step + 0.5, [0, 2, 10], [0, 0.01, 0])
        updater.zero_grad()
        (loss := F.cross_entropy(plain(images / 255), labels)).backward()
        updater.step()
        losses.append(loss.item())
    assert history["train_loss"] == pytest.approx(losses, rel=1e-4)
    torch.testing.assert_close(model[0].weight, plain[0].weight, atol=1e-4, rtol=0)


def test_it_learns_and_a_seed_fixes_the_result(digits):
    start = tiny().eval()
    trained = [copy.deepcopy(start) for _ in range(3)]
    state = torch.get_rng_state()
    first, again, other = (
        train(model, *digits, epochs=3, lr=0.02, shift=1, seed=seed)
        for model, seed in zip(trained, [1, 1, 2], strict=True)
    )
    assert first.rows == again.rows != other.rows and first["epoch"] == [1, 2, 3]
    right = datainit.predict(trained[0], digits[1][0], device="cpu").argmax(1) == digits[1][1]
    assert first["val_accuracy"][-1] == pytest.approx(right.float().mean().item(), abs=0.003)
    assert first["val_accuracy"][-1] > 0.75
    assert torch.equal(state, torch.get_rng_state())
    assert not trained[0].training and trained[0][0].weight.stride() == start[0].weight.stride()


@pytest.mark.parametrize("outputs", [1, 2])
def test_two_classes_get_an_auc(digits, outputs):
    sides = [(images, labels == 0) for images, labels in digits]
    history = train(tiny(outputs), *sides, epochs=2, lr=0.02)
    assert history["val_auc"][-1] > 0.9 and history["train_auc"][-1] > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn_even_with_ties(seed):
    torch.manual_seed(seed)
    logits, labels = torch.randint(4, (60, 2)).float(), (torch.rand(60) < 0.3).long()
    found = scores(logits, labels)
    assert found["auc"] == pytest.approx(roc_auc_score(labels, logits[:, 1] - logits[:, 0]))
    assert found["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(labels, logits.argmax(1))
    )


def test_augmentation_is_a_padded_crop_and_a_flip_for_each_image():
    images = torch.randint(256, (200, 3, 6, 9), dtype=torch.uint8)
    moves = draw_moves(200, 2, True, torch.Generator().manual_seed(0))
    for image, (down, right, flip), found in zip(
        images, moves, augment(images, moves), strict=True
    ):
        crop = np.pad(image, [(0, 0), (2, 2), (2, 2)], "edge")[
            :, 2 + down : 8 + down, 2 + right : 11 + right
        ]
        assert np.array_equal(found, crop[..., ::-1] if flip else crop)
    assert (
        len(moves.unique(dim=0)) > 40
        and not draw_moves(99, 2, False, torch.Generator())[:, 2].any()
    )


def test_erasing_blanks_one_square_of_each_image_with_its_first_pixel():
    images = torch.randint(256, (100, 3, 6, 9), dtype=torch.uint8)
    data = batches.Batches(images, torch.arange(100), CPU)
    batch, _, moves = next(data.shuffled(100, 0, False, 0, erase=4))
    expected = batch.clone()
    for image, (top, left, side) in zip(expected, moves[:, 3:].tolist(), strict=True):
        image[:, max(top, 0) : top + side, max(left, 0) : left + side] = image[:, :1, :1].clone()
    assert torch.equal(augment(batch, moves), expected) and not torch.equal(batch, expected)
    assert moves[:, 3:].aminmax(dim=0)[0].tolist() == [-2, -2, 4]
    assert moves[:, 3:].aminmax(dim=0)[1].tolist() == [3, 6, 4]


def test_smoothing_caps_the_confidence_that_training_aims_at():
    model, pair = nn.Linear(2, 2), (torch.eye(2), torch.arange(2))
    train(model, pair, steps=200, lr=0.1, smoothing=0.2, precision="fp32")
    assert model(pair[0]).softmax(1).diag().tolist() == pytest.approx([0.9, 0.9], abs=0.01)


def test_an_epoch_holds_every_image_and_its_order_ignores_augmentation():
    data = batches.Batches(torch.arange(10)[:, None], torch.arange(10), CPU)
    plain, shifted = data.shuffled(4, 0, False, 0), data.shuffled(4, 3, True, 0)
    drawn = [next(plain) for _ in range(6)]
    assert all(
        torch.equal(images[:, 0], labels) and len(labels) == 4 for images, labels, _ in drawn
    )
    assert len(torch.cat([batch[1] for batch in drawn[:3]]).unique()) == 10
    assert all(torch.equal(batch[1], next(shifted)[1]) for batch in drawn)


class Watch(TorchDispatchMode):
    """Collects the operations that mix devices, and counts reads of a value."""

    def __init__(self):
        super().__init__()
        self.mixed, self.reads = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if len({x.device for x in tensors if x.ndim}) > 1:
            self.mixed.append(func)
        self.reads += func is torch.ops.aten._local_scalar_dense.default
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("fits", [True, False])
@pytest.mark.parametrize("network", models.NETWORKS)
def test_the_step_mixes_no_devices_and_reads_nothing_back(digits, network, fits, monkeypatch):
    # A meta tensor has no values, so any read from one raises.
    meta = torch.device("meta")
    monkeypatch.setattr(batches, "fits_on", lambda *_: fits)
    model = models.build(network, digits[0][0], 10, 4).to(meta)
    data = batches.Batches(*digits[0], meta)
    assert data.images.is_meta == fits and data.images.dtype == torch.uint8
    # Fused optimizers refuse meta tensors; the next test covers ours.
    step = Step(Forward(model, "fp32", True), torch.optim.SGD(model.parameters()), True)
    with Watch() as watch:
        logits = step(*next(data.shuffled(8, 2, True, 0, erase=3)))
    assert logits.is_meta and logits.shape == (8, 10) and not watch.mixed


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_reads_do_not_grow_with_the_steps_of_an_epoch(digits, optimizer):
    reads = []
    for steps in (2, 9):
        with Watch() as watch:
            train(tiny(), *digits, steps=steps, shift=1, optimizer=optimizer)
        reads.append(watch.reads)
    assert reads[0] == reads[1] > 0


def test_a_large_validation_set_is_scored_whole_only_at_the_end(digits, monkeypatch):
    counts, original = [], loop._logits
    monkeypatch.setattr(loop, "_logits", lambda *a: counts.append(len(a[2])) or original(*a))
    train(tiny(), digits[0], digits[0], epochs=3)
    assert counts == [307, 307, 1500]


def test_bf16_is_chosen_by_capability(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    for capable, expected in [(False, "fp32"), (True, "bf16")]:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda c=capable: c)
        assert hardware.pick_precision(CPU) == expected
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert hardware.pick_precision(torch.device("cuda")) == "fp32"


def test_a_model_that_flattens_with_view_trains(digits):
    class Viewing(nn.Sequential):
        def forward(self, x):
            return self[1](self[0](x).view(len(x), -1))

    history = train(Viewing(nn.Conv2d(1, 4, 4, 4), nn.Linear(196, 10)), *digits, epochs=2, lr=0.02)
    assert history["val_accuracy"][-1] > 0.7


def test_divergence_is_reported_and_ends_the_run(digits):
    history = train(tiny(), *digits, epochs=5, lr=1e30, optimizer="sgd")
    assert history.diverged and len(history.rows) == 1 and not math.isfinite(history["val_loss"][0])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x, y: {"training": (x, y + 1)}, "label 10"),
        (lambda x, y: {"training": (x, y[:9])}, "labels of shape"),
        (lambda x, y: {"training": (x, y - 0.5)}, "class numbers"),
        (lambda x, y: {"training": (x / 0.0, y)}, "NaN"),
        (lambda x, y: {"training": x}, "pair"),
        (lambda x, y: {"validation": (x[..., :9], y)}, r"shape \(N, 1, 28, 9\)"),
        (lambda x, y: {"epochs": 0}, "epochs"),
        (lambda x, y: {"optimizer": "lion"}, "adam, sgd"),
        (lambda x, y: {"device": "cuda:99"}, "cuda:99"),
    ],
)
def test_bad_input_is_named_before_any_step(digits, change, message):
    model = tiny()
    before = model[0].weight.clone()
    with pytest.raises(InputError, match=message):
        train(model, **{"training": digits[0]} | change(*digits[0]))
    assert torch.equal(before, model[0].weight)
