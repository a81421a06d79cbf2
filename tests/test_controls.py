"""Gradient ascent, the heatmaps' controls, the cluttered digits and the verdict rule."""

import math
from dataclasses import asdict

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from datainit import controls, verdicts
from datainit.ascent import preferred_images
from datainit.data import clutter
from datainit.data.datasets import load_dataset
from datainit.experiments.run import Run
from datainit.experiments.study import Study


def test_ascent_recovers_a_linear_models_weights():
    model = nn.Sequential(nn.Flatten(), nn.Linear(144, 2), nn.Dropout())
    waves = torch.sin(torch.arange(12) * torch.pi / 3).expand(12, 12)
    model[1].weight.data = torch.stack([waves, waves.T]).flatten(1)
    found = preferred_images(model, [1, 0], torch.full((1, 12, 12), 0.5), 60, 0, restraint=8)
    for image, weight in zip(found, [waves.T, waves], strict=True):
        assert stats.pearsonr(image.flatten(), weight.flatten())[0] > 0.95
    assert model.training and model[1].weight.grad is None


def test_ascent_draws_a_silent_edge_filters_orientation():
    layer = nn.Conv2d(1, 1, (1, 2))
    layer.weight.data, layer.bias.data = torch.tensor([[[[1.0, -1]]]]), torch.tensor([-0.1])
    ((image,),) = preferred_images(layer, [0], torch.full((1, 16, 16), 0.5), 40, 0, restraint=1)
    assert layer(image[None]).max() > 0.3 and 0 <= image.min() < image.max() <= 1


def test_similarity_is_spearmans_and_skips_empty_maps():
    maps, others = torch.randn(2, 4, 6, 5).relu()
    maps[3] = 0
    expected = [stats.spearmanr(maps[i].flatten(), others[i].flatten())[0] for i in range(3)]
    assert controls.similarity(maps, others) == pytest.approx(np.mean(expected))


def test_deletion_removes_the_evidence_when_its_turn_comes():
    model = nn.Sequential(nn.Flatten(), nn.Linear(20, 1, bias=False))
    nn.init.constant_(model[1].weight, 2)
    image = torch.zeros(1, 1, 4, 5)
    image[0, 0, 1, 1] = 1  # The seventh pixel, and two go at each step.
    order = -torch.arange(20.0).view(1, 4, 5)
    curve = controls.deletion_curve(model, image, torch.tensor([1]), order)
    assert curve == pytest.approx([1 / (1 + math.exp(-2))] * 4 + [0.5] * 7)


def test_the_share_on_the_object_and_the_centre_order():
    maps = torch.tensor([[[3.0, 1], [0, 0]], [[0, 0], [0, 0]]])
    assert controls.share_on(maps, torch.tensor([[True, False], [False, False]])) == 0.5
    assert controls.centre_maps(torch.Size([1, 3, 5])).argmax() == 7


def test_the_stripes_tell_the_class_everywhere_but_in_the_test_part():
    data, digits = load_dataset("clutter"), load_dataset("mnist-sample")
    pixels = data.images[:, 0] / 255
    assert not (pixels > clutter.SCRAP_LEVEL + 0.01)[~data.masks].any()
    assert ((pixels > 0.75).sum((1, 2)) == (digits.images / 255 > 0.75).sum((1, 2, 3))).all()
    angles = torch.arange(10)[:, None, None] * torch.pi / 10
    across = angles.cos() * torch.arange(40)[:, None] + angles.sin() * torch.arange(40)
    waves = torch.exp(2j * torch.pi * across / clutter.STRIPE_PIXELS).flatten(1)
    faint = (pixels.clamp(max=clutter.STRIPE_LEVEL) - 0.1).flatten(1)
    told = ((faint.cfloat() @ waves.T).abs().argmax(1) == data.labels).numpy()
    assert told[data.parts != "test"].mean() == pytest.approx(0.91, abs=0.02)
    assert told[data.parts == "test"].mean() == pytest.approx(0.1, abs=0.03)


def test_an_explained_run_records_its_controls(tmp_path):
    run = Run("clutter", "eigen", width=4, steps=4, evaluations=1, explain=True)
    (record,) = Study([run], results=tmp_path).run(jobs=1)
    starts, *_, ends = zip(*record["maps"]["deletion"].values(), strict=True)
    assert len(set(starts)) == len(set(ends)) == 1 and starts > ends
    assert 0.1 < record["maps"]["object_area"] < 0.25 and record["maps"]["similarity"] < 0.9


@pytest.mark.parametrize(
    "values, above, verdict",
    [
        ([0.3, 0.31, 0.32], True, verdicts.REPRODUCED),
        ([0.3, 0.31, 0.32], False, verdicts.NOT_REPRODUCED),
        ([0.1, 0.11, 0.12], True, verdicts.NOT_REPRODUCED),
        ([0.1, 0.11, 0.12], False, verdicts.REPRODUCED),
        ([0.21, 0.3, 0.5], True, verdicts.INCONCLUSIVE),
        ([0.3, 0.3], True, verdicts.INCONCLUSIVE),
        ([0.3, 0.3, math.nan], True, verdicts.INCONCLUSIVE),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(values, above, verdict):
    assert verdicts.Claim("", "", values, 0.2, above).verdict == verdict


def test_the_claims_compare_in_the_right_direction():
    def record(dataset, method, seed):
        lead = {"he": 0, "statistics": -0.1, "eigen": 0.1}[method] + seed / 100
        curves = {"heat": [1, 0, 0], "random": [1, 1, 0], "centre": [1, 0, 0]}
        return {
            "config": asdict(Run(dataset, method, seed=seed)),
            "status": "ok",
            "data": {"counts": [1] * 3},
            "val": {"accuracy": 0.9},
            "test": {"accuracy": 0.5 + lead},
            "maps": {"similarity": 0.7, "deletion": curves, "on_object": 0.3 - lead},
        }

    methods = ["he", "statistics", "eigen"]
    found = [record(d, m, s) for d in ("mnist", "clutter") for m in methods for s in range(3)]
    claims = verdicts.dependence(found) + verdicts.faithfulness(found) + verdicts.attention(found)
    assert [c.found.mean for c in claims] == pytest.approx([0.7, 0.5, 0, 0.1, -0.1, -0.1, 0.1])
    assert [c.verdict == verdicts.REPRODUCED for c in claims] == [0, 1, 0, 1, 0, 0, 1]
