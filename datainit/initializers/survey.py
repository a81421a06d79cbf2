"""List a model's layers in execution order, and decide which of them can be set."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn
from torch.nn.utils import parametrize

from datainit.errors import InputError
from datainit.initializers.patches import Convolution
from datainit.initializers.report import LayerReport
from datainit.initializers.trace import AFFINE, NORMS, Operation, Role, Trace, role_of

Transposed = nn.ConvTranspose1d | nn.ConvTranspose2d | nn.ConvTranspose3d
Affine = nn.Linear | Convolution | Transposed


@dataclass(eq=False)
class Layer:
    module: Any
    row: LayerReport
    settable: bool = False
    role: Role = field(default_factory=Role)
    is_classifier: bool = False


def survey(model: nn.Module, run: Callable[[Any], Any], batch: Any) -> tuple[list[Layer], int]:
    """The layers that hold weight matrices, and the bytes of the largest activation."""
    trace = Trace()
    trace.start(batch)
    called: dict[nn.Module, int] = {}

    def note_call(module: nn.Module, _: Any) -> None:
        called.setdefault(module, len(called))

    hooks = [module.register_forward_pre_hook(note_call) for module in model.modules()]
    try:
        with trace:
            output = run(batch)
    finally:
        for hook in hooks:
            hook.remove()
    trace.finish(output)
    uses = trace.uses()

    owners: dict[int, str] = {}
    layers = []
    for name, module in sorted(model.named_modules(), key=lambda m: called.get(m[1], len(called))):
        own = [
            weight
            for weight in module.parameters(recurse=False)
            if not nn.parameter.is_lazy(weight) and weight.ndim > 1
        ]
        if not (own or isinstance(module, Affine)) or ".parametrizations." in f".{name}":
            continue
        row = LayerReport(
            name or "(model)", type(module).__name__, tuple(own[0].shape if own else ())
        )
        reads = uses.get(id(own[0]), []) if own else []
        row.note = _obstacle(module, module in called, reads, owners)
        owners |= {id(weight): row.name for weight in own if id(weight) not in owners}
        affine_reads = [op for op in reads if op.name in AFFINE]
        role = role_of(affine_reads) if affine_reads else Role()
        layers.append(Layer(module, row, not row.note, role))
    among_shortcuts = any(layer.role.ends_branch for layer in layers)
    for layer in layers:
        layer.role = replace(layer.role, among_shortcuts=among_shortcuts)
    return layers, trace.largest_bytes


def _obstacle(module: Any, called: bool, reads: list[Operation], owners: dict[int, str]) -> str:
    if not isinstance(module, Affine):
        if any(op.name in NORMS for op in reads):
            return "normalisation"
        return "attention" if isinstance(module, nn.MultiheadAttention) else "not an affine layer"
    if not called:
        return "its parent uses its weight without calling it" if reads else "never ran"
    if parametrize.is_parametrized(module) or not isinstance(module.weight, nn.Parameter):
        return "its weight is computed by a parametrization"
    if not module.weight.requires_grad:
        return "frozen"
    if id(module.weight) in owners:
        return f"shares its weight with {owners[id(module.weight)]}"
    return ""


def mark_classifiers(model: nn.Module, layers: list[Layer], choice: nn.Module | str | None) -> None:
    """Flag the chosen layer or, for "auto", each one that feeds only the model's output."""
    if choice == "auto":
        for layer in layers:
            layer.is_classifier = layer.role.output
    elif choice is not None:
        module = dict(model.named_modules()).get(choice) if isinstance(choice, str) else choice
        chosen = [layer for layer in layers if layer.module is module and layer.settable]
        if not chosen:
            names = ", ".join([layer.row.name for layer in layers if layer.settable][-5:])
            raise InputError(
                f"classifier={choice!r} is not a trainable layer that ran; the last are {names}."
            )
        chosen[0].is_classifier = True
