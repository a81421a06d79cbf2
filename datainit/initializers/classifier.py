"""The output layer: the best constant prediction, and a linear fit on top of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datainit.initializers.patches import sample_patches
from datainit.initializers.site import Site, Weights
from datainit.initializers.spectrum import centre

RIDGE = 0.3  # Of the mean variance of an input.
FITTED_PATCHES = 1024
TEMPERATURES = 2 ** torch.arange(-4, 4.1, 0.25, dtype=torch.float64)
# Half the calibrated confidence trains faster: the features are about to change.
CONFIDENCE = 0.5
# Without labels, outputs start large enough to pass on a useful gradient.
UNLABELLED_STD, UNFITTED_STD = 1.0, 0.1


def zero_classifier(site: Site) -> Weights:
    return Weights(torch.zeros(site.filters, site.fan_in), prior_bias(site), "classifier, zero")


def fitted_classifier(site: Site) -> Weights:
    """Ridge regression on the sample's classes or, with other labels or none, noise.

    It is never zero, which would block the gradient of a loss on distances or products.
    """
    patches, example = sample_patches(site.layer, site.inputs, FITTED_PATCHES, site.generator)
    mean, rows = centre(patches)
    classes, outputs = class_labels(site), max(site.filters, 2)
    if (
        classes is not None
        and len(classes) == len(site.inputs)
        and 0 <= classes.min() < classes.max() < outputs
        and rows.any()
    ):
        weight, note = CONFIDENCE * ridge(rows, classes[example], outputs), "classifier, fitted"
        weight = weight.diff(dim=0) if site.filters == 1 else weight
    else:
        weight = torch.randn(site.filters, site.fan_in, generator=site.generator).to(rows.dtype)
        std = UNLABELLED_STD if site.labels is None else UNFITTED_STD
        weight *= std / (float(rows.square().sum(1).mean().sqrt()) or site.fan_in**0.5)
        note = f"output layer, random, deviation {std:g}"
    if not site.has_bias:  # Nothing can cancel the mean, so the weights must ignore it.
        direction = F.normalize(mean, dim=0)
        weight -= torch.outer(weight @ direction, direction) * (site.fan_in > 1)
    # Log frequencies are negative, and would shut a ReLU for good.
    prior = None if site.role.rectified else prior_bias(site)
    return Weights(weight, (0 if prior is None else prior) - weight @ mean, note)


def ridge(rows: Tensor, classes: Tensor, outputs: int) -> Tensor:
    """Least squares on centred rows, scaled into logits by the leave-one-out cross-entropy."""
    targets = F.one_hot(classes, outputs).double()
    frequencies = targets.mean(0)
    gram = (rows @ rows.T).double()
    penalty = RIDGE * gram.trace() / rows.shape[1]
    # The constant is an all but unpenalised intercept, refitted for each row that is left out.
    gram += 100 * gram.diagonal().mean()
    gram.diagonal().add_(penalty)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    dual = inverse @ (targets - frequencies)
    left_out = targets - frequencies - dual / inverse.diagonal()[:, None]
    prior = (frequencies + 1 / len(rows)).log()
    losses = [F.cross_entropy(prior + scale * left_out, classes) for scale in TEMPERATURES]
    return (TEMPERATURES[torch.stack(losses).argmin()] * dual.T).to(rows.dtype) @ rows


def prior_bias(site: Site) -> Tensor | None:
    """Log class frequencies, log odds for 0/1 targets, or the mean of other targets."""
    labels, outputs = site.labels, site.filters
    if labels is None:
        return None
    if outputs > 1 and (classes := class_labels(site)) is not None:
        known = classes[(classes >= 0) & (classes < outputs)]  # Leaves out an ignore_index.
        counts = known.bincount(minlength=outputs) + 1.0  # The sample may miss a rare class.
        return (counts / counts.sum()).log()
    axis = -1 if isinstance(site.layer, nn.Linear) else 1
    if outputs > 1 and (labels.ndim < 2 or labels.shape[axis] != outputs):
        return None
    targets = (labels.movedim(axis, -1) if outputs > 1 else labels).reshape(-1, outputs).double()
    if ((targets == 0) | (targets == 1)).all():
        return torch.logit((targets.sum(0) + 1) / (len(targets) + 2))
    return None if site.role.squashed else targets.nanmean(0).nan_to_num()


def class_labels(site: Site) -> Tensor | None:
    """The labels, flattened, if they are class numbers and not targets for each output."""
    labels = site.labels
    if labels is None:
        return None
    if labels.ndim in (2, site.inputs.ndim) and 1 < site.filters in labels.shape[1:]:
        return None
    whole = labels.long()
    return whole.flatten() if (whole == labels).all() else None
