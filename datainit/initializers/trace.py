"""Learn from one small forward pass what each layer's output goes on to do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from datainit.initializers.sample import tensors_in

AFFINE = {"linear", "conv1d", "conv2d", "conv3d"}
AFFINE |= {"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}
SMOOTH_RECTIFIERS = {"elu", "celu", "selu", "gelu", "silu", "mish", "hardswish", "softplus"}
RECTIFIERS = {"relu", "relu6", "hardtanh", "leaky_relu", "prelu", "rrelu"} | SMOOTH_RECTIFIERS
NORMS = {"batch_norm", "frozen_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"}
ATTENTION = {"multi_head_attention_forward", "scaled_dot_product_attention", "matmul", "bmm"}
ATTENTION |= {"einsum", "baddbmm"}
RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "permute"}
RESHAPES |= {"transpose", "movedim", "contiguous", "clone", "to", "float", "getitem", "chunk"}
RESHAPES |= {"split", "unbind", "cat", "stack", "pad", "interpolate", "mean", "sum"}
# The gradient passes through these at an input of zero.
SQUASHES = {"softmax", "log_softmax", "sigmoid", "tanh"}


@dataclass(eq=False)
class Operation:
    name: str
    sources: list["Operation"]
    weights: list[nn.Parameter]
    depth: int  # The most affine layers on any path from the input to here.
    users: list["Operation"] = field(default_factory=list)

    @property
    def only_moves_values(self) -> bool:
        return self.name in RESHAPES or "pool" in self.name or "dropout" in self.name

    def next(self, skipping: Callable[["Operation"], bool]) -> Iterator["Operation"]:
        """The first operations downstream that `skipping` does not pass over."""
        seen, waiting = set(), list(self.users)
        while waiting:
            user = waiting.pop()
            if user not in seen:
                seen.add(user)
                if skipping(user):
                    waiting += user.users
                else:
                    yield user


@dataclass(frozen=True)
class Role:
    """What follows a layer."""

    rectified: bool = False  # A ReLU or one of its kin, perhaps after pooling or a norm.
    smooth: bool = False  # That activation changes shape with the scale of its input.
    normalized: bool = False  # A norm that centres each channel.
    attention: bool = False  # Its output is multiplied by other activations.
    output: bool = False  # Nothing but the model's output, by a path that zero does not block.
    gates: bool = False  # A sigmoid that scales other activations.
    squashed: bool = False  # A sigmoid, tanh or softmax.
    ends_branch: bool = False  # It is added to a shorter path.
    gain: nn.Parameter | None = None  # The scale of the norm that follows.
    reads_input: bool = False
    among_shortcuts: bool = False  # Some layer of the model ends a residual branch.


class Trace(TorchFunctionMode):
    """Records torch calls as a graph. Unlike torch.fx, it accepts any Python control flow."""

    def __init__(self) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self.largest_bytes = 0
        # Holding each tensor keeps its id from being used again.
        self._makers: dict[int, tuple[Operation, Tensor]] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        if name == "batch_norm" and not (kwargs or {}).get("training", True):
            name = "frozen_norm"
        if outputs := tensors_in(args[0] if name == "setitem" else result):
            self._record({"iadd": "add", "radd": "add"}.get(name, name), (args, kwargs), outputs)
        return result

    def start(self, inputs: Any) -> None:
        self._makers = {id(x): (Operation("input", [], [], 0), x) for x in tensors_in(inputs)}

    def finish(self, output: Any) -> None:
        self._record("output", output, [])
        self._makers.clear()

    def _record(self, name: str, arguments: Any, outputs: list[Tensor]) -> None:
        given = tensors_in(arguments)
        sources = [self._makers[id(x)][0] for x in given if id(x) in self._makers]
        weights = [x for x in given if isinstance(x, nn.Parameter)]
        depth = max((source.depth for source in sources), default=0) + (name in AFFINE)
        operation = Operation(name, sources, weights, depth)
        self.operations.append(operation)
        for source in sources:
            source.users.append(operation)
        for tensor in outputs if sources or name in AFFINE else []:
            self._makers[id(tensor)] = operation, tensor
            self.largest_bytes = max(self.largest_bytes, tensor.numel() * tensor.element_size())

    def uses(self) -> dict[int, list[Operation]]:
        """The operations that read each weight, by the weight's id, in order of first use."""
        uses: dict[int, list[Operation]] = {}
        for operation in self.operations:
            for weight in operation.weights:
                uses.setdefault(id(weight), []).append(operation)
        return uses


def role_of(uses: list[Operation]) -> Role:
    """The role of a layer, from the operations that read its weight."""
    layer = uses[0]
    following = list(layer.next(lambda op: op.only_moves_values))
    norm = following[0] if len(following) == 1 and following[0].name in NORMS else None
    beyond_norm = list(layer.next(lambda op: op.only_moves_values or op.name in {*NORMS, "add"}))
    beyond_scaling = list(layer.next(lambda op: op.only_moves_values or _scales(op)))
    ends = {op.name for op in layer.next(_passes_zero)}
    joins = list(layer.next(lambda op: op.only_moves_values or op.name in NORMS or _scales(op)))
    return Role(
        rectified=any(op.name in RECTIFIERS for op in beyond_norm),
        smooth=any(op.name in SMOOTH_RECTIFIERS | SQUASHES for op in beyond_norm),
        normalized=norm is not None and norm.name in ("batch_norm", "instance_norm"),
        attention=any(op.name in ATTENTION and len(op.sources) > 1 for op in beyond_scaling),
        output=len(uses) == 1 and ends == {"output"},
        gates=any(
            user.name == "mul" and len(user.sources) > 1
            for op in following
            if "sigmoid" in op.name
            for user in op.next(lambda op: op.only_moves_values)
        ),
        squashed=any(op.name in SQUASHES for op in following),
        ends_branch=len(joins) == 1 and _adds_shortcut(joins[0], layer),
        gain=norm.weights[0] if norm and norm.weights else None,
        reads_input=layer.depth == 1,
    )


def _scales(op: Operation) -> bool:
    return op.name in ("mul", "rmul", "div", "truediv") and len(op.sources) == 1


def _passes_zero(op: Operation) -> bool:
    is_loss = op.name.endswith("_loss") or "cross_entropy" in op.name
    return op.only_moves_values or _scales(op) or op.name in SQUASHES or is_loss


def _adds_shortcut(op: Operation, layer: Operation) -> bool:
    depths = sorted(source.depth for source in op.sources)
    return op.name == "add" and len(depths) == 2 and depths[0] < depths[1] == layer.depth
