"""The table of methods. A new one is a function and a row here."""

from dataclasses import replace
from functools import partial

from datainit.errors import require_one_of
from datainit.initializers import baselines
from datainit.initializers.eigen import Eigen
from datainit.initializers.pca import pca, rescaled_pca
from datainit.initializers.site import Method
from datainit.initializers.statistics import statistics

# These read no data; a small sample is enough to fill in the report.
_data_free = partial(Method, samples=64, needs_patches=False)

METHODS: dict[str, Method] = {
    "eigen": Method(Eigen()),
    "statistics": Method(statistics),
    "statistics-covariance": Method(partial(statistics, whitening="covariance")),
    "statistics-scalar": Method(partial(statistics, whitening="scalar")),
    "pca": Method(pca, samples=256),
    "he": _data_free(baselines.he),
    "he-zero": Method(baselines.he_zero_classifier, needs_patches=False),
    "xavier": _data_free(baselines.xavier),
    "orthogonal": _data_free(baselines.orthogonal),
    "torch": _data_free(set_all=baselines.reset_layers),
    "lsuv": Method(set_all=baselines.lsuv, samples=256),
}

# From Algorithm 2 to `eigen`, one change at a time, and one comparison beside that path.
_axes = Eigen(whiten=False, mirror=False, classifier="he", focus=False, balance=False)
_whitened = replace(_axes, whiten=True)
_mirrored = replace(_whitened, mirror=True)
_fitted = replace(_mirrored, classifier="fitted")
ABLATIONS: dict[str, Method] = {
    "ablation-axes": Method(_axes),
    "ablation-whitened": Method(_whitened),
    "ablation-mirrored": Method(_mirrored),
    "ablation-zero": Method(replace(_mirrored, classifier="zero")),
    "ablation-fitted": Method(_fitted),
    "ablation-focused": Method(replace(_fitted, focus=True)),
    "ablation-first-layer": Method(replace(_mirrored, first_layer_only=True)),
    # Whether rescaling cures Algorithm 1.
    "pca-he": Method(partial(rescaled_pca, to="he"), samples=256),
    "pca-unit": Method(partial(rescaled_pca, to="unit"), samples=256),
}


def method_named(name: str) -> Method:
    if name not in ABLATIONS:
        require_one_of("method", name, METHODS)
    return (METHODS | ABLATIONS)[name]
