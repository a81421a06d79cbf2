"""Principal axes of a sample of patches. Every decomposition runs in float64."""

from typing import NamedTuple

import torch
from torch import Tensor

NOISE_FLOOR = 1e-6  # Below this share of the top variance, float32 products are rounding error.
OVERSAMPLING = 8
POWER_STEPS = 2


class Spectrum(NamedTuple):
    variances: Tensor  # Falling, and all above the noise floor.
    axes: Tensor  # One unit row for each variance.


def centre(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean row, and the rows less it. Centring first keeps a large mean from costing digits."""
    rows, first = rows - rows[0], rows[0]
    offset = rows.mean(0)
    return first + offset, rows.sub_(offset)


def fix_signs(axes: Tensor) -> Tensor:
    """An eigenvector's sign is arbitrary, so make each row's largest entry positive."""
    return axes * axes.gather(-1, axes.abs().argmax(-1, keepdim=True)).sign()


def spectrum(rows: Tensor) -> Spectrum:
    """All axes of rowsᵀrows / n, through the smaller of the two Gram matrices."""
    count, size = rows.shape
    gram = rows @ rows.T if count < size else rows.T @ rows
    values, vectors = torch.linalg.eigh(gram.double())
    kept = (values > NOISE_FLOOR * values[-1]).nonzero().flatten().flip(0)
    values, axes = values[kept].to(rows.dtype), vectors.T[kept].to(rows.dtype)
    if count < size:
        axes = axes @ rows / values.sqrt()[:, None]
    return Spectrum(values / count, fix_signs(axes))


def leading(rows: Tensor, count: int, generator: torch.Generator) -> Spectrum:
    """The top `count` axes, or as many as exist.

    Where few of many are wanted, they come from subspace iteration (Halko et al., 2011).
    """
    block = count + OVERSAMPLING
    if min(rows.shape) <= max(3 * block // 2, 160):
        variances, axes = spectrum(rows)
    else:
        basis = rows[torch.randperm(len(rows), generator=generator)[:block]]
        basis = basis + 0.1 * basis.std() * torch.randn(basis.shape, generator=generator)
        for _ in range(POWER_STEPS):
            basis = orthonormal((basis @ rows.T) @ rows)
        variances, axes = spectrum(rows @ basis.T)
        axes = fix_signs(axes @ basis)
    return Spectrum(variances[:count], axes[:count])


def orthonormal(rows: Tensor) -> Tensor:
    """Orthonormal rows with the same span, by Cholesky QR, which is faster than Householder's."""
    exact = torch.nn.functional.normalize(rows.double(), dim=1, eps=1e-300)
    gram = exact @ exact.T
    gram.diagonal().add_(1e-12)  # Rows that depend on the others shrink away and do not fail.
    factor = torch.linalg.cholesky(gram)
    return torch.linalg.solve_triangular(factor, exact, upper=False).to(rows.dtype)
