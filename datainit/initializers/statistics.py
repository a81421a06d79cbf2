"""Algorithm 2 of the paper: filters drawn from the Gaussian of the layer's own input crops."""

import torch
from torch import Tensor

from datainit.initializers.site import Keep, Site, Weights
from datainit.initializers.spectrum import centre, spectrum

CROPS_PER_IMAGE = 10
# Rows of a covariance, whose cube is the cost. A lower limit would change published runs' draws.
MOST_DECOMPOSED = 2250


def statistics(site: Site, whitening: str = "filters") -> Weights | Keep:
    """Steps 3 to 7 for one layer; the walk does steps 1 and 2.

    Step 6 is ambiguous. `whitening` is "filters" (ZCA across the drawn filters), "covariance"
    (by C^-1/2, which gives He's distribution back) or "scalar" (only step 7's standardisation).
    """
    # Step 3: n random crops from each image.
    crops = site.patches(CROPS_PER_IMAGE * len(site.inputs))
    # Step 4: their mean X; `centred` stands for their covariance C.
    mean, centred = centre(crops)
    # Step 5: filters from N(X, C), as X + spread @ axes, so that C is never formed.
    if min(centred.shape) > max(MOST_DECOMPOSED, site.filters) and whitening != "covariance":
        spread, axes = mixed_crops(centred, site.filters, site.generator)
    else:
        variances, axes = spectrum(centred)
        noise = torch.randn(site.filters, len(axes), generator=site.generator).to(axes.dtype)
        spread = noise * variances.sqrt()
    if len(axes) == 0 or site.filters * site.fan_in == 1:
        return Keep("its input is constant" if len(axes) == 0 else "a single weight")
    # Step 6: whiten. One filter has no covariance to whiten by.
    if whitening == "scalar" or site.filters == 1:
        filters = mean + spread @ axes
    elif whitening == "covariance":
        filters = noise @ axes
    else:
        filters = zca(spread) @ axes
    # Step 7: zero mean and He's variance. The bias stays zero.
    filters -= filters.mean()
    if not filters.any():
        return Keep("its inputs are all copies of one another")
    return Weights(filters.mul_((2 / site.fan_in) ** 0.5 / filters.std(correction=0)))


def mixed_crops(centred: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Draws from N(0, C), as coordinates and the axes of their own span.

    A Gaussian mixture of the crops has their covariance, and needs no decomposition of it.
    """
    shares = torch.randn(count, len(centred), generator=generator).to(centred.dtype)
    drawn = (shares @ centred).double() / len(centred) ** 0.5
    axes = spectrum(drawn).axes
    return (drawn @ axes.T).to(centred.dtype), axes.to(centred.dtype)


def zca(rows: Tensor) -> Tensor:
    """Rows with zero mean and identity covariance on their span, turned as little as possible."""
    _, centred = centre(rows.double())
    left, values, right = torch.linalg.svd(centred, full_matrices=False)
    kept = values > 1e-10 * values[0]  # The pseudo-inverse, for fewer filters than inputs.
    return (len(rows) ** 0.5 * left[:, kept] @ right[kept]).to(rows.dtype)
