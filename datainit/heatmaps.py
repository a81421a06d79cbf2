"""`heatmap`: where in each image a classifier finds its evidence, through Captum."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from captum import attr
from torch import Tensor, nn

from datainit.errors import InputError, require_one_of
from datainit.modules import as_input, in_mode, placement, require_finite
from datainit.training.hardware import reusing_memory, staged, with_layout
from datainit.training.step import class_logits

USEFUL_SIDE = 4  # A coarser feature map says little about where.
BATCH_BYTES = 2**24  # For the largest activation; at this size a batch stays in the CPU's cache.
WINDOWS_ACROSS = 6
INTEGRATION_STEPS = 32


class _Score(nn.Module):
    """The logit to explain: that of `target` or, without one, of the predicted class."""

    def __init__(self, model: nn.Module, channels_last: bool) -> None:
        super().__init__()
        self.model, self.channels_last = model, channels_last

    def logits(self, images: Tensor) -> Tensor:
        output = self.model(with_layout(images, self.channels_last))
        logits = class_logits(output)
        # A single logit is evidence for class 1, and its negative for class 0.
        return logits - logits.flip(1) if output[0].numel() == 1 else logits

    def forward(self, images: Tensor, target: Tensor | None) -> Tensor:
        logits = self.logits(images)
        return logits.gather(1, (logits.argmax(1) if target is None else target)[:, None])[:, 0]


class _Job(NamedTuple):
    score: _Score
    layer: Any
    batch_size: int


def _gradcam(job: _Job, images: Tensor, target: Tensor | None) -> Tensor:
    """As published (Selvaraju et al., 2017); Captum's defaults omit the ReLU and the smoothing."""
    coarse = attr.LayerGradCam(job.score, job.layer).attribute(
        images, additional_forward_args=(target,), relu_attributions=True
    )
    return attr.LayerAttribution.interpolate(coarse, tuple(images.shape[2:]), "bilinear")


def _guided_gradcam(job: _Job, images: Tensor, target: Tensor | None) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting backward hooks")
        guided = attr.GuidedBackprop(job.score).attribute(
            images.clone().requires_grad_(), additional_forward_args=(target,)
        )
    return guided.abs() * _gradcam(job, images, target)


def _occlusion(job: _Job, images: Tensor, target: Tensor | None) -> Tensor:
    """How far the logit falls under a square of the image's mean colour."""
    window = [max(1, side // WINDOWS_ACROSS) for side in images.shape[2:]]
    return attr.Occlusion(job.score).attribute(
        images,
        sliding_window_shapes=(images.shape[1], *window),
        strides=(images.shape[1], *(max(1, side // 2) for side in window)),
        baselines=images.mean((2, 3), keepdim=True).expand_as(images),
        additional_forward_args=(target,),
        perturbations_per_eval=max(1, job.batch_size // len(images)),
    )


def _integrated_gradients(job: _Job, images: Tensor, target: Tensor | None) -> Tensor:
    """Their magnitude, along the path from a black image."""
    gradients = attr.IntegratedGradients(job.score).attribute(
        images,
        additional_forward_args=(target,),
        n_steps=INTEGRATION_STEPS,
        internal_batch_size=job.batch_size,
    )
    return gradients.abs()


METHODS: dict[str, Callable[[_Job, Tensor, Tensor | None], Tensor]] = {
    "gradcam": _gradcam,
    "guided-gradcam": _guided_gradcam,
    "occlusion": _occlusion,
    "integrated-gradients": _integrated_gradients,
}


def heatmap(
    model: nn.Module,
    images: Any,
    target: Any = None,
    layer: nn.Module | str | None = None,
    method: str = "gradcam",
) -> Tensor:
    """One H×W map in [0, 1] for each of the N×C×H×W images, on the CPU.

    `target` is a class, or one for each image; by default the predicted one. `layer`, for the two
    Grad-CAM methods, is a module or its name; by default the last feature map of 4×4 or more.
    A map with no contrast is all zeros. The model is left as it was.
    """
    method = method.replace("_", "-")
    require_one_of("method", method, METHODS)
    device, dtype = placement(model)
    images = torch.as_tensor(images).detach()
    if images.ndim != 4 or len(images) == 0:
        raise InputError(f"images must be a batch, N×C×H×W, not of shape {tuple(images.shape)}.")
    require_finite(images, "the images")
    example = as_input(images[:1].to(device), dtype)
    maps = []
    with _explainable(model), staged(model, [example]) as (channels_last, output):
        score = _Score(model, channels_last)
        targets = _targets(target, len(images), class_logits(output).shape[1])
        outputs = _feature_maps(score, example)
        largest = max([example.nbytes, *(4 * shape.numel() for _, shape in outputs)])
        uses_layer = "gradcam" in method
        chosen = _choose_layer(model, outputs, layer) if uses_layer else None
        job = _Job(score, chosen, max(1, BATCH_BYTES // largest))
        for rows in torch.arange(len(images)).split(job.batch_size):
            batch = as_input(images[rows].to(device), dtype)
            wanted = None if targets is None else targets[rows].to(device)
            if wanted is None and not uses_layer:  # Altering the image must not alter the class.
                wanted = score.logits(batch).argmax(1)
            maps.append(_unit_range(METHODS[method](job, batch, wanted).detach().sum(1)))
    return torch.cat(maps)


@contextmanager
def _explainable(model: nn.Module) -> Iterator[None]:
    """Eval mode, no in-place activations, and no graph for the weights, which saves time."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        in_mode(model, training=False),
        reusing_memory(),
        ExitStack() as undo,
    ):
        for weight in model.parameters():
            undo.callback(weight.requires_grad_, weight.requires_grad)
            weight.requires_grad_(False)
        for module in model.modules():
            if getattr(module, "inplace", False) is True:
                undo.callback(setattr, module, "inplace", True)
                module.inplace = False  # type: ignore[assignment]
        yield


def _targets(target: Any, count: int, classes: int) -> Tensor | None:
    if target is None:
        return None
    targets = None if isinstance(target, str) else torch.as_tensor(target).cpu().flatten()
    if targets is None or len(targets) not in (1, count):
        raise InputError(f"target must be one class number, or one for each of the {count} images.")
    if not ((targets == targets.long()) & (targets >= 0) & (targets < classes)).all():
        raise InputError(f"target must hold whole numbers from 0 to {classes - 1}.")
    return targets.long().expand(count)


def _feature_maps(score: _Score, example: Tensor) -> list[tuple[nn.Module, torch.Size]]:
    """Each module's four-dimensional outputs, in the order in which they are finished."""
    outputs = []

    def note(module: nn.Module, _: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4:
            outputs.append((module, output.shape))

    with ExitStack() as hooks:
        for module in score.model.modules():
            hooks.enter_context(module.register_forward_hook(note))
        score.logits(example)
    return outputs


def _choose_layer(
    model: nn.Module, outputs: list[tuple[nn.Module, torch.Size]], layer: nn.Module | str | None
) -> nn.Module:
    order = [module for module, _ in outputs]
    first = next((i for i, m in enumerate(order) if isinstance(m, nn.Conv2d)), len(order))
    # A module that runs twice, as a shared ReLU does, has no one feature map.
    sides = {module: min(shape[2:]) for module, shape in outputs if order.count(module) == 1}
    if layer is not None:
        chosen = dict(model.named_modules()).get(layer) if isinstance(layer, str) else layer
        if chosen not in sides:
            names = [name for name, module in model.named_modules() if module in sides]
            raise InputError(
                f"layer {layer!r} is not a part of the model that gives one feature map; the last "
                f"that do are {', '.join(names[-5:]) or 'none'}."
            )
        return chosen
    pools = nn.AdaptiveAvgPool2d | nn.AdaptiveMaxPool2d  # These may enlarge a coarse map.
    maps = [m for m in order[first:] if m in sides and not isinstance(m, pools)]
    if not maps:
        raise InputError("The model has no convolutional feature map; try method='occlusion'.")
    useful = [module for module in maps if sides[module] >= USEFUL_SIDE] or maps[:1]
    # Inside a block, a map may be only one branch of what the next layer sees.
    inside = {
        part
        for block in order
        if not isinstance(block, nn.Sequential) and block is not model
        for part in block.modules()
        if part is not block
    }
    return ([module for module in useful if module not in inside] or useful)[-1]


def _unit_range(maps: Tensor) -> Tensor:
    require_finite(maps, "the model's gradients or outputs")
    maps = maps.float().cpu().relu()
    low, high = (values[:, None, None] for values in maps.flatten(1).aminmax(dim=1))
    # Interpolating a constant map leaves rounding error, which must not be drawn as a pattern.
    return torch.where(high - low > 1e-5 * high, maps / high, 0)
