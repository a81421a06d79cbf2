"""Algorithm 1 of the paper: kernels from the averaged eigenvectors of image blocks."""

import math

import torch
from torch import Tensor

from datainit.initializers.patches import Convolution, padded, sliding
from datainit.initializers.site import Keep, Site, Weights
from datainit.initializers.spectrum import NOISE_FLOOR, fix_signs, spectrum

CHUNK_VALUES = 2**19  # The blocks are copied a cacheful at a time.
SCALING_PATCHES = 4096


def pca(site: Site) -> Weights | Keep:
    """Filter j is kernel j mod m² on every input channel, not rescaled, with zero bias.

    The paper gives only m² kernels, so a wider layer repeats them. For a dense layer the one
    block is the whole input.
    """
    if isinstance(site.layer, Convolution):
        kernels = pca_kernels(blocks_of(site.layer, site.inputs)).repeat(1, site.inputs.shape[1])
    else:
        kernels = spectrum(site.patches(len(site.inputs)).double()).axes
    if len(kernels) == 0:
        return Keep("its input is zero")
    repeats = f"{len(kernels)} kernels, repeated" if len(kernels) < site.filters else ""
    return Weights(kernels[torch.arange(site.filters) % len(kernels)], note=repeats)


def blocks_of(layer: Convolution, images: Tensor) -> Tensor:
    """Steps 1 to 4: every block, one pixel apart, as (channel, *position, image, *block)."""
    spans = zip(images.shape[2:], layer.kernel_size, layer.dilation, strict=True)
    if any(side <= gap * (size - 1) for side, size, gap in spans):
        images = padded(layer, images)  # Not even one block fits without the layer's padding.
    axes = len(layer.kernel_size)
    return sliding(layer, images.cpu(), (1,) * axes).transpose(0, axes + 1)


def pca_kernels(blocks: Tensor) -> Tensor:
    """Steps 5 and 6: one averaged eigenvector to a row, by falling eigenvalue."""
    axes = (blocks.ndim - 2) // 2
    images, size = blocks.shape[axes + 1], math.prod(blocks.shape[axes + 2 :])
    grams = []  # UᵢᵀUᵢ, by channel and then by position.
    for channels in blocks.split(max(1, CHUNK_VALUES // blocks[0].numel())):
        for chunk in channels.split(max(1, CHUNK_VALUES // channels[:, 0].numel()), dim=1):
            stacked = chunk.to(torch.float64, memory_format=torch.contiguous_format)
            stacked = stacked.reshape(-1, images, size)
            grams.append(stacked.mT @ stacked)
    gram = torch.cat(grams).reshape(len(blocks), -1, size, size)
    values, vectors = torch.linalg.eigh(gram)
    values, vectors = values.flip(-1), vectors.mT.flip(-2)

    # Averaging needs a common sign: each takes that of its counterpart in the pooled blocks.
    pooled = fix_signs(torch.linalg.eigh(gram.sum((0, 1))).eigenvectors.T.flip(0))
    vectors = torch.where((vectors * pooled).sum(-1, keepdim=True) < 0, -vectors, vectors)
    # A blank corner has eigenvalues of zero, whose eigenvectors are arbitrary: leave those out.
    defined = (values > NOISE_FLOOR**2 * values[..., :1])[..., None]
    by_channel = (vectors * defined).sum(1) / defined.sum(1)
    kernels = by_channel.nanmean(0)
    return kernels[kernels.isfinite().all(1)]


def rescaled_pca(site: Site, to: str) -> Weights | Keep:
    """Algorithm 1's filters at He's norm ("he"), or with outputs of variance one ("unit")."""
    found = pca(site)
    if isinstance(found, Keep):
        return found
    filters = found.weight.double()
    if to == "he":
        size = filters.square().mean().sqrt() / (2 / site.fan_in) ** 0.5
    else:
        size = (site.patches(SCALING_PATCHES).double() @ filters.T).std()
    return found._replace(weight=filters / size) if size > 0 else found
