"""What `initialize` promises for any model and any method."""

import copy
import io
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset

import datainit
from datainit import InputError
from datainit.initializers.methods import METHODS
from datainit.initializers.site import Weights


def small(inplace=False):
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace), nn.Dropout(0.3),
        nn.Conv2d(8, 8, 3), nn.ReLU(inplace), nn.Flatten(), nn.Linear(128, 3),
    )  # fmt: skip


@pytest.fixture
def pair():
    return torch.randint(256, (96, 3, 8, 8), dtype=torch.uint8), torch.arange(96) % 3


def same(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def has_hooks(model):
    return any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


class Tangled(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.unused, self.twice = nn.Linear(6, 2), nn.Linear(6, 6), nn.Linear(6, 6)
        self.twin, self.frozen, self.first = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(4, 6)
        self.twin.weight = self.twice.weight
        self.frozen.requires_grad_(False)

    def forward(self, x):
        x = self.twice(self.twice(self.first(input=x).relu()).relu()).relu()
        return self.head(self.frozen(self.twin(x)))


@pytest.mark.parametrize("method", METHODS)
def test_layers_go_in_execution_order_and_those_left_are_named(method):
    model = Tangled()
    before = copy.deepcopy(model)
    report = datainit.initialize(model, torch.randn(64, 4), method)
    assert [(row.name, row.action) for row in report] == [
        ("first", "set"), ("twice", "set"), ("twin", "kept"), ("frozen", "kept"),
        ("head", "set"), ("unused", "kept"),
    ]  # fmt: skip
    notes = [report[name].note for name in ("twin", "frozen", "unused")]
    assert notes == ["shares its weight with twice", "frozen", "never ran"]
    assert same(model.frozen, before.frozen) and same(model.unused, before.unused)
    assert not same(model.first, before.first)
    assert len(str(report).splitlines()) == 3 + len(report)


def test_a_method_is_a_function_called_once_for_each_weight_and_group():
    seen = []

    def ones(site):
        seen.append((site.name, site.patches(1)[0].tolist()))
        return Weights(torch.ones(site.filters, site.fan_in))

    datainit.initialize(Tangled(), torch.randn(8, 4), ones)
    assert [name for name, _ in seen] == ["first", "twice", "head"]
    channels = torch.arange(4.0).expand(5, 4)[..., None]
    datainit.initialize(nn.Conv1d(4, 6, 1, groups=2), channels, ones)
    assert [patch for _, patch in seen[3:]] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("method", METHODS)
def test_only_the_weights_change_and_the_seed_fixes_them(method, pair):
    model = small().eval()
    model[3].train()
    twin, other = small(inplace=True), small()
    buffers = [buffer.clone() for buffer in model.buffers()]
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].tolist()
    datainit.initialize(model, pair, method, seed=4)
    assert torch.equal(states[0], torch.get_rng_state())
    assert states[1:] == (random.getstate(), np.random.get_state()[1].tolist())
    assert all(map(torch.equal, buffers, model.buffers())) and not has_hooks(model)
    assert [module.training for module in model] == [i == 3 for i in range(8)]
    datainit.initialize(twin, (pair[0] / 255, pair[1]), method, seed=4)
    datainit.initialize(other, pair, method, seed=5)
    assert same(model, twin) and not same(model, other)


def test_statistics_are_those_of_training(pair):
    model = small().eval()
    datainit.initialize(model, (pair[0] * 50.0, pair[1]))
    assert model.train()[:5](pair[0] * 50.0).std().item() == pytest.approx(1, abs=0.15)


class Stream(IterableDataset):
    def __init__(self, pair):
        self.pair = pair

    def __iter__(self):
        return zip(*self.pair, strict=True)


@pytest.mark.parametrize(
    "form",
    [
        lambda pair: pair[0],
        lambda pair: (pair[0].numpy(), pair[1].tolist()),
        lambda pair: TensorDataset(*pair),
        lambda pair: DataLoader(TensorDataset(*pair), batch_size=7, shuffle=True),
        lambda pair: DataLoader(Stream(pair), batch_size=10),
        Stream,
    ],
)
def test_every_form_of_data_is_read_whole(form, pair):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU())
    expected = copy.deepcopy(model)
    datainit.initialize(expected, pair)
    assert datainit.initialize(model, form(pair)).samples == 96
    torch.testing.assert_close(model[0].weight, expected[0].weight, atol=1e-2, rtol=0)


def test_a_loader_sorted_by_class_is_sampled_throughout_but_only_where_its_sampler_goes():
    dataset = TensorDataset(torch.randn(9000, 4), torch.arange(9000) // 3000)
    layer = nn.Linear(4, 3)
    datainit.initialize(layer, DataLoader(dataset, 32), "he-zero")
    assert layer.bias.exp().tolist() == pytest.approx([1 / 3] * 3, abs=0.05)
    datainit.initialize(
        layer, DataLoader(dataset, 32, sampler=SubsetRandomSampler(range(6000))), "he-zero"
    )
    assert layer.bias.exp().tolist() == pytest.approx([0.5, 0.5, 0], abs=0.05)


@pytest.mark.parametrize(
    "data, message",
    [
        (torch.full((9, 3, 8, 8), torch.nan), "NaN"),
        (torch.cat([torch.rand(50, 3, 8, 8), torch.full((1, 3, 8, 8), torch.inf)]), "infinite"),
        (torch.empty(0, 3, 8, 8), "empty"),
        (TensorDataset(torch.empty(0, 3, 8, 8)), "empty"),
        (torch.ones(9, 3, 8, 8), "constant"),
        (torch.rand(9, 8, 8, 3), r"shape \(N, 8, 8, 3\)"),
        (torch.randint(9, (9, 3, 8, 8)), "int64"),
        ((torch.rand(9, 3, 8, 8), torch.zeros(5)), "9 inputs but 5 labels"),
        ({"image": torch.rand(9, 3, 8, 8)}, "forward="),
        ("photos/", "not str"),
    ],
)
@pytest.mark.parametrize("method", ["eigen", "lsuv"])
def test_bad_data_is_named_and_changes_nothing(data, message, method):
    model = small()
    before = copy.deepcopy(model)
    with pytest.raises(InputError, match=message):
        datainit.initialize(model, data, method)
    assert same(model, before) and not has_hooks(model)


@pytest.mark.parametrize("method", ["eigen", "statistics", "lsuv"])
def test_ctrl_c_half_way_changes_nothing(method, pair):
    model = small()
    before = copy.deepcopy(model)

    def interrupted(model, batch):
        features = model[:5](batch[0])
        if len(features) > 2:
            raise KeyboardInterrupt
        return model[5:](features)

    with pytest.raises(KeyboardInterrupt):
        datainit.initialize(model, pair, method, forward=interrupted)
    assert same(model, before) and not has_hooks(model)
    torch.save(model, io.BytesIO())


@pytest.mark.parametrize(
    "options", [{"method": "hee"}, {"classifier": "x"}, {"samples": 1}, {"seed": -1}]
)
def test_bad_options_are_named(options, pair):
    with pytest.raises(InputError, match=next(iter(options))):
        datainit.initialize(small(), pair, **options)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("method", ["eigen", "statistics", "pca", "orthogonal", "lsuv"])
def test_precision_and_layout_stay(dtype, method, pair):
    model = small().to(dtype, memory_format=torch.channels_last)
    assert all(row.action == "set" for row in datainit.initialize(model, pair, method))
    assert all(p.dtype == dtype and p.isfinite().all() for p in model.parameters())
    assert model[0].weight.is_contiguous(memory_format=torch.channels_last)


def test_inside_autocast_it_gives_the_same_weights_and_leaves_no_stale_casts(pair):
    model, expected = small().eval(), small().eval()
    datainit.initialize(expected, pair)
    with torch.autocast("cpu"):
        model(pair[0] / 255)
        datainit.initialize(model, pair)
        assert same(model, expected) and torch.equal(model(pair[0] / 255), expected(pair[0] / 255))


def test_attention_is_named_and_the_layers_around_it_are_set():
    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    report = datainit.initialize(block, torch.randn(32, 5, 8))
    assert {row.name: row.action for row in report} == {
        "self_attn": "kept", "self_attn.out_proj": "kept", "linear1": "set", "linear2": "set",
    }  # fmt: skip


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.parametrizations.weight_norm,
        nn.utils.weight_norm,
        nn.utils.parametrizations.spectral_norm,
    ],
)
def test_a_parametrized_layer_is_named(wrap):
    model = nn.Sequential(wrap(nn.Linear(4, 6)), nn.ReLU(), nn.Linear(6, 2))
    report = datainit.initialize(model, torch.randn(32, 4))
    assert [row.action for row in report] == ["kept", "set"] and "parametriz" in report["0"].note


def test_lazy_and_compiled_models_get_the_same_weights_as_plain_ones(pair):
    plain, lazy, inner = small(), small(), small()
    lazy[1], lazy[7] = nn.LazyBatchNorm2d(), nn.LazyLinear(3)
    with pytest.raises(InputError):
        datainit.initialize(lazy, torch.ones(9, 3, 8, 8))
    assert nn.parameter.is_lazy(lazy[7].weight)
    for model in (plain, lazy, torch.compile(inner)):
        model.apply(lambda m: setattr(m, "p", 0.0) if isinstance(m, nn.Dropout) else None)
        datainit.initialize(model, pair)
    assert same(plain, inner) and same(plain, lazy)


def test_no_plotting_or_notebook_library_is_loaded():
    code = """
import sys, datainit
assert "torch" not in sys.modules
import torch
print(datainit.initialize(torch.nn.Linear(3, 2), torch.rand(9, 3)))
loaded = {"matplotlib", "seaborn", "IPython", "papermill", "captum", "pandas"} & set(sys.modules)
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", code], check=True)


RANK = """
import sys, torch, datainit
from torch import distributed, nn
rank = int(sys.argv[1])
distributed.init_process_group("gloo", sys.argv[2], rank=rank, world_size=2)
torch.manual_seed(rank)
for wrapped in (False, True):
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    start = model[0].weight.clone()
    network = nn.parallel.DistributedDataParallel(model) if wrapped else model
    datainit.initialize(network, (torch.randn(40 + rank, 4), torch.arange(40 + rank) % 2))
    network(torch.randn(4, 4)).sum().backward()
    both = [None, None]
    distributed.all_gather_object(both, nn.utils.parameters_to_vector(model.parameters()).detach())
    assert torch.equal(*both) and not torch.equal(start, model[0].weight)
try:
    datainit.initialize(model, torch.randn(9, 4) / (1 - rank))
except datainit.InputError as error:
    print(error)
distributed.destroy_process_group()
"""


def test_all_ranks_end_alike_or_fail_together(tmp_path, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-c", RANK]
    ranks = [
        subprocess.Popen(
            [*command, rank, (tmp_path / "store").as_uri()], stdout=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        for rank in ranks:
            assert "NaN or infinite" in rank.communicate(timeout=240)[0] and rank.returncode == 0
    finally:
        for rank in ranks:
            rank.kill()


def test_the_callers_own_hook_survives_and_can_still_be_removed(pair):
    model = small()
    handle = model[0].register_forward_hook(lambda *_: None)
    with torch.inference_mode():
        datainit.initialize(model, pair)
    assert has_hooks(model)
    handle.remove()
    assert not has_hooks(model)
    model(pair[0] / 255).sum().backward()
