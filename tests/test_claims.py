"""The replication's own parts: its measures, its subsets and its verdicts."""

import copy
import math
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from torch import nn

import datainit
from datainit import InputError, claims, diagnostics, models, verdicts
from datainit.experiments import records, replication
from datainit.experiments.execute import subset
from datainit.experiments.run import Run


@pytest.mark.parametrize("groups", [1, 2])
def test_alignment_agrees_with_the_covariance_formula(groups):
    layer, images = nn.Conv2d(4, 6, 3, groups=groups), torch.randn(5, 4, 8, 8).cumsum(3)
    patches = nn.functional.unfold(images, 3).mT.flatten(0, 1).numpy()
    filters = layer.weight.detach().flatten(1).numpy()
    response = random = 0
    for part, own in zip(np.hsplit(patches, groups), np.vsplit(filters, groups), strict=True):
        covariance = np.cov(part.T)
        response += np.trace(own @ covariance @ own.T)
        random += (own**2).sum() * np.trace(covariance) / len(covariance)
    assert diagnostics.alignment(layer, images) == pytest.approx(response / random, 1e-4)


@pytest.mark.parametrize("pixels, top", [("0-1", 1), ("0-255", 255)])
def test_the_pixel_scale_is_the_first_module(digits, pixels, top):
    images = digits[0][0]
    scaled = models.build("keras", images, 10, 4, pixels)[0](images / 255)
    assert torch.allclose(scaled, images * (top / 255))


def test_rescaled_pca_keeps_the_directions_and_sets_the_scale(digits):
    images, layers = digits[0][0][:256], {}
    for method in ("pca", "pca-he", "pca-unit"):
        datainit.initialize(layers.setdefault(method, nn.Conv2d(1, 6, 3)), images, method)
    first, *others = (layer.weight.flatten() for layer in layers.values())
    assert all(torch.cosine_similarity(first, other, 0) > 0.9999 for other in others)
    assert others[0].square().mean().item() == pytest.approx(2 / 9, 1e-4)
    assert layers["pca-unit"](images / 255).std().item() == pytest.approx(1, 0.07)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("imbalance", [1, 10])
def test_a_subset_has_its_size_and_imbalance_and_only_the_given_rows(imbalance, seed):
    labels, rows = torch.arange(9000) % 10, np.arange(1000, 9000)
    run = Run("drivers", "he", subset=2000, imbalance=imbalance, seed=seed)
    kept = subset(labels, rows, run)
    counts = labels[kept].bincount()
    assert len(set(kept) & set(rows)) == len(kept) == 2000
    assert counts.max() / counts.min() == pytest.approx(imbalance, 0.03)
    with pytest.raises(InputError, match="too few images"):
        subset(labels, rows, replace(run, subset=8500))


@pytest.mark.parametrize("arm", [replication.contest("bees")[0], replication.gap()[1]])
@pytest.mark.parametrize("peak", [-4, 4])
def test_a_grid_is_tried_whole_and_extended_by_its_own_factor(arm, peak):
    factor = arm.grid[1] / arm.grid[0]

    def result(run):
        miss = abs(math.log(run.lr / arm.run.lr, factor) - peak)
        return {"data": {"counts": [1, 1]}, "status": "ok", "val": {"auc": 1 - miss / 20}}

    runs, _ = arm.plan(result)
    assert {run.lr for run in runs} > {arm.run.lr * multiple for multiple in arm.grid}
    assert {run.lr for run in runs if run.seed} == {arm.run.lr * factor**peak}


def test_the_papers_own_figures_would_be_reproduced_and_their_reverse_would_not():
    def judged(he, others):
        found = copy.deepcopy(records.published("bees-paper"))
        for record in found:
            config = record["config"]
            record["test"]["auc"] = (he if config["method"] == "he" else others) + config[
                "seed"
            ] / 500
        return {c.verdict for c in claims.bees(found) if c.subject.startswith("§3.3.1")}

    assert judged(0.45, 0.86) == {verdicts.REPRODUCED}
    assert judged(0.86, 0.45) == {verdicts.NOT_REPRODUCED}


def test_a_run_that_failed_at_the_start_counts_as_chance_and_leaves_its_layers_undecided():
    found = copy.deepcopy(records.published("drivers-paper"))
    failed = next(record for record in found if record["config"]["method"] == "pca")
    failed |= {"status": "diverged", "curves": {}, "val": {}, "test": {}}
    failed["layers"] = {"name": failed["layers"]["name"]}
    assert (claims.measures(found).query("status == 'diverged'")["test"] == 0.1).tolist() == [True]
    rates = [claim for claim in claims.drivers(found) if "unequally" in claim.subject]
    assert [claim.verdict for claim in rates] == [verdicts.INCONCLUSIVE] * 2


def test_layer_rates_are_summarised_in_decades():
    layers = {"name": "ab", "gradient": [1, 50], "weight": [2, 1], "turned": [1, 10]}
    record = records.published("bees-paper")[0] | {"config": asdict(Run("bees", "he"))}
    found = claims.measures([record | {"layers": layers | {"alignment": [2, 8]}}]).iloc[0]
    assert [found["gradients"], found["turns"], found["alignment"]] == pytest.approx([2, 1, 4])
