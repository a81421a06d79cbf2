import copy

import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

from datainit import InputError, heatmap, heatmaps


def network(inplace=False, outputs=3):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU(inplace), nn.Dropout(),
        nn.Conv2d(6, 8, 3, 1, 1), nn.ReLU(inplace), nn.AdaptiveAvgPool2d(1), nn.Flatten(),
        nn.Linear(8, outputs),
    )  # fmt: skip


@pytest.fixture
def images():
    return torch.randint(256, (5, 3, 12, 20), dtype=torch.uint8)


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("layer, depth", [(None, 6), ("1", 2), ("4", 5)])
@pytest.mark.parametrize("target", [None, 2, [0, 1, 2, 0, 1]])
def test_gradcam_is_its_formula(images, inplace, layer, depth, target):
    plain = network().eval()
    features = plain[:depth](images / 255)
    logits = plain[depth:](features)
    classes = logits.argmax(1) if target is None else torch.tensor(target).expand(5)
    (gradient,) = torch.autograd.grad(logits[range(5), classes].sum(), features)
    coarse = (gradient.mean((2, 3), keepdim=True) * features).sum(1, keepdim=True).relu()
    expected = F.interpolate(coarse, (12, 20), mode="bilinear")[:, 0]
    expected = (expected / expected.amax((1, 2), keepdim=True)).nan_to_num()
    torch.testing.assert_close(
        heatmap(network(inplace), images, target, layer), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("method", heatmaps.METHODS)
def test_the_heat_lies_on_the_evidence(method):
    model = nn.Sequential(
        nn.Conv2d(1, 1, 1, bias=False), nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
    nn.init.ones_(model[0].weight)
    images = torch.zeros(2, 1, 12, 24)
    images[0, 0, 2:4, 16:20] = 1
    found, blank = heatmap(model, images, 1, method=method)
    assert found.max() == 1 and found[1:5, 14:22].sum() == pytest.approx(found.sum().item())
    assert not blank.any() and not heatmap(model, images + 1, 1, "0")[1].any()


@pytest.mark.parametrize("method", heatmaps.METHODS)
def test_batching_changes_nothing_and_the_model_is_left_alone(images, method, monkeypatch):
    model = network(inplace=True)
    model[0].requires_grad_(False)
    before = copy.deepcopy(model)
    with torch.inference_mode():
        whole = heatmap(model, images.clone(), method=method)
    monkeypatch.setattr(heatmaps, "BATCH_BYTES", 1)
    torch.testing.assert_close(heatmap(model, images, method=method), whole, atol=2e-3, rtol=0)
    assert whole.shape == (5, 12, 20) and whole.min() >= 0 and whole.max() == 1
    assert all(map(torch.equal, model.state_dict().values(), before.state_dict().values()))
    assert model.training and model[2].inplace and model[4].weight.is_contiguous()
    assert [w.requires_grad for w in model.parameters()] == [False] * 2 + [True] * 6
    assert all(w.grad is None for w in model.parameters())
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


@pytest.mark.parametrize("side, layer", [(64, "1.layer3"), (128, "1.layer4")])
def test_the_default_layer_is_the_last_useful_one_on_the_trunk(side, layer):
    model = nn.Sequential(nn.Identity(), torchvision.models.resnet50(num_classes=3))
    images = torch.rand(1, 3, side, side)
    maps = [heatmap(model, images, 0, choice) for choice in (None, layer)]
    assert torch.equal(*maps) and maps[0].any()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"target": 3}, "0 to 2"),
        ({"target": [0, 1]}, "each of the 5"),
        ({"layer": "8"}, "feature map"),
        ({"method": "x"}, "gradcam"),
    ],
)
def test_bad_options_are_named(images, options, message):
    with pytest.raises(InputError, match=message):
        heatmap(network(), images, **options)
