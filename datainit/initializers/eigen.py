"""`eigen`, this project's method and not the paper's: whitened, mirrored principal axes.

It builds on PCA initialization (Krähenbühl et al., 2016), looks-linear mirrored filters (Balduzzi
et al., 2017) and the whitened first layer of the CIFAR-10 speed records (Page; Jordan).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from datainit.initializers.baselines import he
from datainit.initializers.classifier import fitted_classifier, zero_classifier
from datainit.initializers.patches import Convolution
from datainit.initializers.site import Keep, Site, Weights
from datainit.initializers.spectrum import centre, leading
from datainit.initializers.trace import Role

DAMPING = 1e-3  # Of the top eigenvalue, so that whitening does not magnify noise.
MOST_PATCHES = 8192
PATCH_VALUES = 2_500_000  # Long patches are sampled more thinly.
PATCHES_PER_AXIS = 4  # With fewer, an axis describes the sample and not the data.
OFF_CENTRE = 0.2
OFF_CENTRE_WITH_SHORTCUTS = 0.5  # Shortcuts already carry the detail past each layer.
BRANCH_GAIN = 0.3
NORM_GAIN = 0.3
NORMALIZED_LENGTH = 1.1
CLASSIFIERS = {"fitted": fitted_classifier, "zero": zero_classifier, "he": he}


@dataclass(frozen=True)
class Eigen:
    """The defaults are the method. The switches let `09_eigen` measure what each part buys."""

    whiten: bool = True
    mirror: bool = True
    classifier: str = "fitted"
    focus: bool = True
    balance: bool = True
    first_layer_only: bool = False

    def __call__(self, site: Site) -> Weights | Keep:
        if site.is_classifier:
            return CLASSIFIERS[self.classifier](site)
        if self.first_layer_only and not site.role.reads_input:
            return he(site)
        if reason := _unsuited(site):
            return Keep(reason)

        # A filter and its negative let a ReLU pass the whole signal.
        mirrored = self.mirror and site.role.rectified and not site.role.ends_branch
        count = (site.filters + 1) // 2 if mirrored else site.filters
        wanted = max(min(MOST_PATCHES, PATCH_VALUES // site.fan_in), 2 * PATCHES_PER_AXIS * count)
        focus = _focus(site) if self.focus else 1
        mean, rows = centre(site.patches(wanted).mul_(focus))
        if not (site.has_bias or site.role.normalized):
            rows = _without_mean_direction(rows, mean)

        reliable = max(1, len(rows) // PATCHES_PER_AXIS)
        variances, axes = leading(rows, min(count, reliable), site.generator)
        if len(axes) == 0:
            return Keep("its input is constant")
        if not self.whiten:
            return Weights(2**0.5 * _filled(axes, axes, rows, count, site.generator))
        scales = (variances + DAMPING * variances[0]).rsqrt()
        scales /= (variances * scales**2).mean().sqrt()  # Unit output variance.
        weight = _filled(axes * scales[:, None], axes, rows, count, site.generator)
        bias = -(weight @ mean)
        # Filters beyond the rank differ in their threshold too, which matters with few inputs.
        spreads = (rows[:256] @ weight[len(axes) :].T).square().mean(0).sqrt()
        bias[len(axes) :] += spreads * (torch.rand(len(spreads), generator=site.generator) - 0.5)
        weight *= focus
        if mirrored:
            weight, bias = (torch.cat([half, -half])[: site.filters] for half in (weight, bias))

        note = f"{len(axes)} axes" + (f" + {count - len(axes)} random" if count > len(axes) else "")
        note += ", mirrored" if mirrored else ""
        return (
            _balanced(site.role, weight, bias, note)
            if self.balance
            else Weights(weight, bias, note)
        )


def _unsuited(site: Site) -> str:
    if isinstance(site.layer, Convolution) and site.layer.groups > 1 == site.inputs.shape[1]:
        return "depthwise"
    if site.role.attention:
        return "attention"
    if site.role.gates:
        return "a gate"
    return "" if site.layer.get_parameter("weight").any() else "a deliberate zero"


def _focus(site: Site) -> Tensor:
    """1 for the taps at the kernel's centre, and less for the rest.

    The top axes of whole patches are blurs, and a stack of them loses the image's detail. Past
    the first layer, favouring the centre passes each feature on before mixing it with neighbours.
    """
    layer = site.layer
    if not isinstance(layer, Convolution) or site.role.reads_input:
        return torch.ones(())
    off_centre = OFF_CENTRE_WITH_SHORTCUTS if site.role.among_shortcuts else OFF_CENTRE
    taps = torch.full(layer.kernel_size, off_centre)
    cell = zip(layer.kernel_size, layer.stride, strict=True)  # As wide as the stride: none is lost.
    taps[
        tuple(slice(max(size - step + 1, 0) // 2, (size + step + 1) // 2) for size, step in cell)
    ] = 1
    return taps.flatten().repeat(site.inputs.shape[1])


def _without_mean_direction(rows: Tensor, mean: Tensor) -> Tensor:
    """With no bias to centre it, a filter along a large mean would be always on, or dead."""
    direction = torch.nn.functional.normalize(mean, dim=0)
    along = rows @ direction
    return rows - along[:, None] * direction if mean.norm() > along.std() else rows


def _filled(
    filters: Tensor, axes: Tensor, rows: Tensor, count: int, generator: torch.Generator
) -> Tensor:
    """`filters`, then random ones with the same output variance, up to `count`."""
    lacking, (rank, size) = count - len(filters), axes.shape
    if lacking == 0:
        return filters
    if rank < min(size, len(rows) // PATCHES_PER_AXIS) or rank == size:
        # The data has no other direction, so a filter orthogonal to these would be dead.
        mixtures = torch.randn(lacking, rank, generator=generator).to(filters.dtype)
        return torch.cat([filters, mixtures @ filters / rank**0.5])
    # The sample ran out before the data did.
    extra = torch.randn(lacking, size, generator=generator).to(filters.dtype)
    extra.addmm_(extra @ axes.T, axes, alpha=-1)
    if lacking <= size - rank:
        extra = torch.linalg.qr(extra.T).Q.T
    # New examples reach these directions even where a tiny sample does not.
    typical = rows.square().mean().sqrt() * extra.norm(dim=1).mean()
    spread = (rows @ extra[:64].T).std().clamp(min=typical / 2)
    return torch.cat([filters, extra.mul_((rows @ filters[:64].T).std() / spread)])


def _balanced(role: Role, weight: Tensor, bias: Tensor, note: str) -> Weights:
    """Start a residual block near the identity, and set the scales that BatchNorm leaves free.

    Those scales do not change what the network computes, only how fast each part learns: a small
    gain lets the norm's own two parameters move sooner. Before a smooth activation the gain would
    change the function, so there it stays.
    """
    gain = BRANCH_GAIN if role.ends_branch else 1.0
    note += "; ends a residual branch" if role.ends_branch else ""
    if role.normalized:
        scale = NORMALIZED_LENGTH * len(weight) ** 0.5 / float(weight.norm())
        gain *= 1 if role.smooth else NORM_GAIN
    else:
        scale = gain if role.gain is None else 1
    weights = Weights(weight.mul_(scale), bias * scale, note)
    if gain == 1 or role.gain is None or not (role.gain.requires_grad and role.gain.any()):
        return weights  # A frozen gain, or one that is deliberately zero, stays.
    return weights._replace(note=f"{note}; norm gain {gain:g}", gain=gain)
