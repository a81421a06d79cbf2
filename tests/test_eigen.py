"""`eigen`: its mathematics, awkward inputs, and the models that people bring."""

import copy

import numpy as np
import pytest
import torch
import torchvision
from sklearn.linear_model import Ridge
from torch import nn
from torch.nn import functional as F

import datainit
from datainit import models
from datainit.initializers import classifier


def hidden(layer):
    return nn.Sequential(layer, nn.ReLU())


@pytest.mark.parametrize("seed", range(4))
def test_it_is_whitened_mirrored_pca(seed):
    torch.manual_seed(seed)
    rows = torch.randn(900, 12) @ torch.randn(12, 12) * 20 + 200
    model = hidden(nn.Linear(12, 8))
    datainit.initialize(model, rows)
    values, vectors = np.linalg.eigh(np.cov(rows.numpy().T, bias=True))
    top = (vectors / np.sqrt(values + 0.001 * values[-1])).T[::-1][:4]
    top = top / np.sqrt(np.var(rows.numpy() @ top.T, axis=0).mean())
    weight = model[0].weight.detach().numpy()
    top *= np.sign((top * weight[:4]).sum(1, keepdims=True))
    np.testing.assert_allclose(weight, np.concatenate([top, -top]), atol=1e-5)
    before, after = model[0](rows), model(rows)
    assert before.mean(0).abs().max() < 1e-3
    torch.testing.assert_close(after[:, :4] - after[:, 4:], before[:, :4])


def test_later_convolutions_favour_the_centre_and_keep_unit_variance(digits):
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU())
    datainit.initialize(model, digits[0])
    energy = model[2].weight.square().sum((0, 1))
    assert energy[1, 1] > 0.8 * energy.sum()
    assert model[:3](digits[0][0] / 255).std().item() == pytest.approx(1, abs=0.1)


def test_the_classifier_is_ridge_regression_at_its_best_held_out_temperature():
    classes = torch.arange(40) % 3
    rows = torch.randn(40, 60).double() + F.one_hot(classes, 60)
    rows -= rows.mean(0)
    targets, penalty = F.one_hot(classes).double().numpy(), 0.3 * rows.square().sum().item() / 60
    left_out = torch.tensor(
        np.concatenate(
            [
                Ridge(penalty)
                .fit(np.delete(rows.numpy(), i, 0), np.delete(targets, i, 0))
                .predict(rows[i : i + 1])
                for i in range(40)
            ]
        )
        - targets.mean(0)
    )
    prior = torch.tensor(targets.mean(0) + 1 / 40).log()
    best = min(
        classifier.TEMPERATURES, key=lambda t: F.cross_entropy(prior + t * left_out, classes)
    )
    expected = float(best) * Ridge(penalty).fit(rows, targets).coef_
    np.testing.assert_allclose(classifier.ridge(rows, classes, 3), expected, atol=1e-6)


@pytest.mark.parametrize(
    "layer, shape, labels, expected",
    [
        (nn.Linear(4, 2), (4,), torch.arange(400) % 4 // 3, np.log([0.75, 0.25])),
        (nn.Linear(4, 1), (4,), (torch.arange(400) % 4 // 3).float(), [np.log(1 / 3)]),
        (nn.Linear(4, 1), (4,), 50 + torch.arange(400)[:, None] % 3, [51]),
        (nn.Linear(4, 2), (4,), torch.tensor([[0.5, -7.0]]).repeat(400, 1), [0.5, -7]),
        (
            nn.Conv1d(4, 2, 1),
            (4, 5),
            torch.tensor([0, 0, 0, 1, 255]).repeat(400, 1),
            np.log([0.75, 0.25]),
        ),
    ],
)
def test_the_output_starts_at_the_best_constant(layer, shape, labels, expected):
    inputs = torch.randn(400, *shape) + 3
    datainit.initialize(layer, (inputs, labels))
    mean = layer(inputs).transpose(0, 1).flatten(1).mean(1).detach()
    np.testing.assert_allclose(mean, expected, atol=0.02)


@pytest.mark.parametrize("method", ["eigen", "statistics"])
@pytest.mark.parametrize(
    "layer, make",
    [
        (
            nn.Conv2d(3, 16, 3),
            lambda: torch.rand(64, 3, 6, 6) * torch.tensor([1, 1, 0])[:, None, None],
        ),
        (nn.Conv2d(3, 32, 3), lambda: torch.rand(64, 1, 6, 6).repeat(1, 3, 1, 1)),
        (nn.Linear(500, 64), lambda: torch.randn(24, 500)),
        (nn.Linear(3, 65), lambda: torch.randn(200, 3)),
        (nn.Conv2d(4, 16, 3, groups=2), lambda: torch.randn(64, 4, 6, 6)),
    ],
)
def test_degenerate_inputs_give_finite_distinct_live_filters(layer, make, method):
    inputs = make()
    inputs -= inputs.mean(0)  # Algorithm 2 prescribes no bias, which a mean would call for.
    datainit.initialize(hidden(layer), inputs, method)
    responses = layer(inputs).detach().transpose(0, 1).flatten(1)
    assert responses.isfinite().all() and (responses.amax(1) > 1e-3).all()
    assert torch.pdist(responses).min() > 1e-3 * responses.norm(dim=1).mean()


@pytest.mark.parametrize("layer", [nn.Linear(1, 32), nn.Linear(9, 8, bias=False)])
def test_no_unit_is_dead_or_doubled_on_raw_pixels(layer):
    inputs = 200 + 10 * torch.randn(300, layer.in_features)
    datainit.initialize(hidden(layer), inputs)
    active = layer(inputs) > 0
    assert active.any(0).all() and not active.all(0).any()
    assert len(layer.weight.unique(dim=0)) == layer.out_features


def test_a_convolutional_head_takes_one_target_for_each_output():
    model = nn.Sequential(nn.Conv2d(2, 3, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    tags = (torch.arange(400)[:, None] < torch.tensor([100, 200, 300])).float()
    datainit.initialize(model, (torch.randn(400, 2, 3, 3), tags))
    assert model[0].bias.sigmoid().tolist() == pytest.approx([0.25, 0.5, 0.75], abs=0.02)


def test_residual_blocks_start_near_the_identity(digits):
    model = models.build("resnet", digits[0][0], 10, 8)
    report = datainit.initialize(model, digits[0], samples=128)
    assert [row.name for row in report if "residual" in row.note] == [
        f"{n}.branch.3" for n in (5, 10, 15)
    ]
    trunk = model[:5](digits[0][0][:128] / 255)
    assert model[5].branch(trunk).norm() < 0.5 * trunk.norm()


def test_deliberate_zeros_stay():
    model = torchvision.models.resnet.BasicBlock(4, 4)
    nn.init.zeros_(model.bn2.weight)
    nn.init.zeros_(model.conv1.weight)
    report = datainit.initialize(model, torch.randn(16, 4, 5, 5))
    assert report["conv1"].note == "a deliberate zero"
    assert not model.conv1.weight.any() and not model.bn2.weight.any()


@pytest.mark.parametrize("method", ["eigen", "he-zero"])
@pytest.mark.parametrize("choice", ["auto", "2", None])
@pytest.mark.parametrize("ending", [nn.ReLU(), nn.LogSoftmax(1), nn.BatchNorm1d(3)])
def test_the_start_never_blocks_the_gradient(ending, choice, method):
    model = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 3), ending)
    inputs, labels = torch.randn(90, 5), torch.arange(90) % 3
    report = datainit.initialize(model, (inputs, labels), method, classifier=choice)
    F.cross_entropy(model(inputs), labels).backward()
    assert model[2].weight.grad.abs().sum(1).min() > 0
    if method == "eigen":
        assert model[0].weight.grad.any()
        found = choice == "2" or (choice == "auto" and isinstance(ending, nn.LogSoftmax))
        assert ("classifier" in report["2"].note) == found


@pytest.mark.parametrize(
    "name, kept",
    [
        ("resnet18", set()),
        ("densenet121", set()),
        ("mobilenet_v3_small", {"depthwise", "a gate"}),
        ("efficientnet_b0", {"depthwise", "a gate"}),
        ("convnext_tiny", {"depthwise", "not an affine layer"}),
    ],
)
def test_torchvision_models_give_finite_outputs_and_gradients(name, kept):
    model = torchvision.models.get_model(name, num_classes=4)
    images, labels = torch.rand(8, 3, 64, 64), torch.arange(8) % 4
    report = datainit.initialize(model, (images, labels))
    assert {row.note for row in report if row.action == "kept"} == kept
    assert report.layers[-1].note == "classifier, fitted"
    F.cross_entropy(model(torch.rand(4, 3, 64, 64)), labels[:4]).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert next(model.parameters()).grad.any()


def test_several_inputs_in_a_dict():
    class Fused(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.age, self.head = nn.Embedding(9, 4), nn.Linear(2, 4), nn.Linear(8, 2)

        def forward(self, words, age):
            return self.head(torch.cat([self.words(words).mean(1), self.age(age).relu()], 1))

    rows = [
        {
            "words": torch.randint(9, (5,)),
            "age": torch.randn(2) + 3 * (i % 2),
            "y": i % 2,
            "id": "a",
        }
        for i in range(64)
    ]
    loader, model = torch.utils.data.DataLoader(rows, 64), Fused()

    def forward(model, batch):
        return model(batch["words"], batch["age"])

    report = datainit.initialize(model, loader, forward=forward, labels=lambda batch: batch["y"])
    batch = next(iter(loader))
    assert (forward(model, batch).argmax(1) == batch["y"]).float().mean() > 0.9
    assert report["words"].action == "kept"


def test_it_learns_sooner_than_he_on_real_digits(digits):
    start, scores = models.build("deep", digits[0][0], 10, 8), {}
    for method in ("he", "eigen"):
        datainit.initialize(model := copy.deepcopy(start), digits[0], method)
        scores[method] = datainit.train(model, *digits, steps=30, device="cpu")["val_accuracy"][-1]
    assert scores["eigen"] > scores["he"] + 0.05
