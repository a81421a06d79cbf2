"""Scores from logits."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def auc(margins: Tensor, positive: Tensor) -> float:
    """The area under the ROC curve, from ranks; importing scikit-learn would cost a second."""
    _, group, sizes = margins.unique(return_inverse=True, return_counts=True)
    ranks = (sizes.cumsum(0).double() - (sizes - 1) / 2)[group]
    hits, misses = int(positive.sum()), int((~positive).sum())
    if not hits or not misses:
        return math.nan
    return (float(ranks[positive].sum()) - hits * (hits + 1) / 2) / (hits * misses)


def scores(logits: Tensor, labels: Tensor) -> dict[str, float]:
    """Loss, plain and balanced accuracy and, for two classes, AUC. A NaN counts as a tie."""
    logits, labels = logits.cpu(), labels.cpu()
    result = {"loss": F.cross_entropy(logits, labels).item()}
    logits = finite_or_tied(logits)
    right = (logits.argmax(1) == labels).double()
    result["accuracy"] = right.mean().item()
    result["balanced_accuracy"] = (labels.bincount(right) / labels.bincount()).nanmean().item()
    if logits.shape[1] == 2:
        result["auc"] = auc(logits[:, 1] - logits[:, 0], labels == 1)
    return result


def finite_or_tied(logits: Tensor) -> Tensor:
    return torch.where(logits.isfinite().all(1, keepdim=True), logits, 0)
