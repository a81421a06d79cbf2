"""The networks of the experiments. Each one sizes itself to the images."""

from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name

import torch
from torch import Tensor, nn

from datainit.errors import InputError, require_one_of
from datainit.modules import as_input

LAST_SIDE = 8  # Stages halve the feature map until its shorter side is at most this.
STATISTICS_IMAGES = 4096
KERAS_DROPOUT = 0.5
PIXEL_RANGES = {"0-255": 255, "0-1": 1}


class Standardize(nn.Module):
    """Pixel scaling as the first module, so that every call sees the same inputs."""

    mean: Tensor
    std: Tensor

    def __init__(self, images: Tensor, pixels: str = "standardised") -> None:
        super().__init__()
        require_one_of("pixels", pixels, ["standardised", *PIXEL_RANGES])
        spaced = images[:: max(1, len(images) // STATISTICS_IMAGES)]
        std, mean = torch.std_mean(as_input(spaced), dim=(0, 2, 3), keepdim=True)
        if pixels in PIXEL_RANGES:
            std, mean = torch.full_like(std, 1 / PIXEL_RANGES[pixels]), torch.zeros_like(mean)
        self.register_buffer("mean", mean)
        self.register_buffer("std", torch.where(std > 1e-6, std, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class GreyAsColour(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.expand(-1, 3, -1, -1)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_conv(channels, channels, norm=True), *_conv(channels, channels, norm=True)[:-1]
        )
        self.relu = nn.ReLU(inplace=True)

    def forward(self, features: Tensor) -> Tensor:
        return self.relu(features + self.branch(features))


def _conv(inputs: int, outputs: int, *, norm: bool = False, pool: bool = False) -> list[nn.Module]:
    # Pooling commutes with the ReLU; done first, it leaves a quarter of the work.
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=not norm),
        *([nn.MaxPool2d(2)] if pool else []),
        *([nn.BatchNorm2d(outputs)] if norm else []),
        nn.ReLU(inplace=True),
    ]


def _stage_widths(shape: Sequence[int], width: int) -> list[int]:
    stages = 2
    while min(shape[1:]) >> stages > LAST_SIDE:
        stages += 1
    return [width * 2 ** min(stage, 3) for stage in range(stages)]


def _dense_head(shape: Sequence[int], widths: list[int], classes: int) -> list[nn.Module]:
    features = widths[-1] * (shape[1] >> len(widths)) * (shape[2] >> len(widths))
    hidden = 8 * widths[0]
    return [nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes)]


def convnet(shape: Sequence[int], classes: int, width: int, norm: bool = False) -> list[nn.Module]:
    """Two convolutions and a pooling to a stage, then a dense layer: four on 32×32 images."""
    widths, layers = _stage_widths(shape, width), []
    for inputs, outputs in zip([shape[0], *widths], widths, strict=False):
        layers += _conv(inputs, outputs, norm=norm) + _conv(outputs, outputs, norm=norm, pool=True)
    return layers + _dense_head(shape, widths, classes)


def keras(shape: Sequence[int], classes: int, width: int) -> list[nn.Module]:
    """What a Keras user of 2017 would build: three pooled convolutions, dense, dropout."""
    widths, layers = [width, width, 2 * width], []
    for inputs, outputs in zip([shape[0], *widths], widths, strict=False):
        layers += _conv(inputs, outputs, pool=True)
    features, hidden = widths[-1] * (shape[1] >> 3) * (shape[2] >> 3), 4 * width
    layers += [nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(KERAS_DROPOUT)]
    return [*layers, nn.Linear(hidden, classes)]


def deep(shape: Sequence[int], classes: int, width: int) -> list[nn.Module]:
    """Eleven plain convolutions, with no normalisation and no shortcuts."""
    widths = [width] * 2 + [2 * width] * 9
    layers = []
    for index, (inputs, outputs) in enumerate(zip([shape[0], *widths], widths, strict=False)):
        layers += _conv(inputs, outputs, pool=index in (1, 3, 7))
    features = widths[-1] * (shape[1] >> 3) * (shape[2] >> 3)
    return [*layers, nn.Flatten(), nn.Linear(features, classes)]


def resnet(shape: Sequence[int], classes: int, width: int) -> list[nn.Module]:
    """Three stages of a pooled convolution and a residual block, then global average pooling."""
    widths, layers = [width, 2 * width, 4 * width], []
    for inputs, outputs in zip([shape[0], *widths], widths, strict=False):
        layers += [*_conv(inputs, outputs, norm=True, pool=True), Residual(outputs)]
    # Pooling to 1×1 is a plain mean, whose backward pass is deterministic on CUDA too.
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes)]


NETWORKS: dict[str, Callable[[Sequence[int], int, int], list[nn.Module]]] = {
    "convnet": convnet,
    "convnet-bn": partial(convnet, norm=True),
    "keras": keras,
    "deep": deep,
    "resnet": resnet,
}


def build(
    network: str, images: Tensor, classes: int, width: int = 32, pixels: str = "standardised"
) -> nn.Sequential:
    """A network for these images, which starts by standardising them, or scaling them to a range.

    `network` is one of ours, a torchvision name, or "package.module:function" for a function that
    takes the number of classes.
    """
    if network in NETWORKS:
        if min(images.shape[2:]) < LAST_SIDE:
            raise InputError(f"{network} needs images of {LAST_SIDE}×{LAST_SIDE} pixels or more.")
        layers = NETWORKS[network](images.shape[1:], classes, width)
    elif ":" in network:
        layers = [_from_function(network, classes)]
    else:
        layers = [GreyAsColour(), _from_torchvision(network, classes)]
    return nn.Sequential(Standardize(images, pixels), *layers)


def _from_function(name: str, classes: int) -> nn.Module:
    try:
        model = resolve_name(name)(classes)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot call {name} with the number of classes: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{name} returned {type(model).__name__}, not a torch.nn.Module.")
    return model


def _from_torchvision(name: str, classes: int) -> nn.Module:
    from torchvision import models

    if name not in models.list_models(models):
        raise InputError(
            f"Unknown network {name!r}. Give one of {', '.join(NETWORKS)}, a torchvision "
            "classifier such as resnet18, or package.module:function."
        )
    # These two would return extra outputs while training.
    single = {"aux_logits": False, "init_weights": True}
    options = single if name in ("googlenet", "inception_v3") else {}
    return models.get_model(name, num_classes=classes, **options)
