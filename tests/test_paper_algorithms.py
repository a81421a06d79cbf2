"""Algorithms 1 and 2 against slow, literal transcriptions, and against their properties."""

import itertools

import numpy as np
import pytest
import torch
from scipy import linalg, stats
from torch import nn

import datainit
from datainit.initializers.patches import sample_patches
from datainit.initializers.pca import blocks_of, pca_kernels
from datainit.initializers.site import Site
from datainit.initializers.spectrum import centre, leading, spectrum
from datainit.initializers.statistics import mixed_crops, statistics, zca
from datainit.initializers.trace import Role


def smooth(count, channels, side):
    return nn.functional.avg_pool2d(torch.rand(count, channels, side + 1, side + 1), 2, 1)


def eigenvectors(matrix):
    vectors = np.linalg.eigh(matrix)[1].T[::-1]
    return np.array([v * np.sign(v[np.abs(v).argmax()]) for v in vectors])


def literal_pca(images, m):
    _, channels, height, width = images.shape
    places = list(itertools.product(range(height - m + 1), range(width - m + 1)))
    grams = {}
    for channel, (row, column) in itertools.product(range(channels), places):
        U = np.stack(
            [image[channel, row : row + m, column : column + m].ravel() for image in images]
        )
        grams[channel, row, column] = U.T @ U
    reference = eigenvectors(sum(grams.values()))
    by_channel = []
    for channel in range(channels):
        aligned = [
            [
                v if v @ r >= 0 else -v
                for v, r in zip(eigenvectors(grams[channel, *p]), reference, strict=True)
            ]
            for p in places
        ]
        by_channel.append(np.mean(aligned, axis=0))
    return np.mean(by_channel, axis=0)


def test_pca_is_algorithm_1_at_every_layer():
    images = smooth(40, 2, 8)
    model = nn.Sequential(nn.Conv2d(2, 11, 3), nn.Softplus(), nn.Conv2d(11, 3, 2))
    datainit.initialize(model, images, "pca")
    with torch.no_grad():
        for layer, inputs in [(model[0], images), (model[2], model[:2](images))]:
            m = layer.kernel_size[0]
            kernels = literal_pca(inputs.double().numpy(), m)
            for index, channel in itertools.product(*map(range, layer.weight.shape[:2])):
                found = layer.weight[index, channel].flatten()
                np.testing.assert_allclose(found, kernels[index % m**2], atol=1e-4)
            assert not layer.bias.any()


def test_pca_does_not_depend_on_the_signs_that_the_solver_picks(monkeypatch):
    images, plain, flipped = smooth(30, 1, 7), nn.Conv2d(1, 9, 3), nn.Conv2d(1, 9, 3)
    datainit.initialize(plain, images, "pca")
    solve = torch.linalg.eigh

    def arbitrary(matrix):
        values, vectors = solve(matrix)
        signs = torch.randn_like(values).sign().unsqueeze(-2)
        return torch.return_types.linalg_eigh((values, vectors * signs))

    monkeypatch.setattr(torch.linalg, "eigh", arbitrary)
    datainit.initialize(flipped, images, "pca")
    torch.testing.assert_close(plain.weight, flipped.weight)


def test_pca_gives_a_dense_layer_the_right_singular_vectors():
    rows, layer = torch.rand(50, 6), nn.Linear(6, 4)
    datainit.initialize(layer, rows, "pca")
    expected = eigenvectors((rows.T @ rows).double().numpy())[:4]
    np.testing.assert_allclose(layer.weight.detach(), expected, atol=1e-4)


@pytest.mark.parametrize("whitening", ["filters", "covariance", "scalar"])
@pytest.mark.parametrize("filters", [1, 4, 30])
def test_statistics_is_algorithm_2(whitening, filters):
    images, layer = smooth(60, 1, 5), nn.Conv2d(1, filters, 3)  # 9 crops each: all are taken.
    random = torch.Generator().manual_seed(3)
    site = Site("", layer, images, None, filters, 9, Role(), False, random)
    found = statistics(site, whitening)

    places = list(itertools.product(range(3), range(3)))
    crops = np.array(
        [x[0, r : r + 3, c : c + 3].ravel() for x in images.double().numpy() for r, c in places]
    )
    X, C = crops.mean(0), np.cov(crops.T, bias=True)
    noise = torch.randn(filters, 9, generator=random.manual_seed(3)).double().numpy()
    W = X + noise @ eigenvectors(C) @ linalg.sqrtm(C).real
    if filters > 1 and whitening == "filters":
        W = W - W.mean(0)
        W = W @ linalg.sqrtm(np.linalg.pinv(np.cov(W.T), 1e-10, hermitian=True) + 0j).real
    elif filters > 1 and whitening == "covariance":
        W = (W - X) @ np.linalg.inv(linalg.sqrtm(C).real)
    W = (W - W.mean()) / W.std() * np.sqrt(2 / 9)
    np.testing.assert_allclose(found.weight, W, atol=2e-3)
    assert found.bias is None


def test_mixed_crops_have_the_crops_covariance_and_stay_in_their_span():
    crops = torch.randn(40, 4) @ torch.randn(4, 6) + 9
    spread, axes = mixed_crops(centre(crops)[1], 50_000, torch.Generator().manual_seed(0))
    expected = np.cov(crops.numpy().T, bias=True)
    np.testing.assert_allclose((spread @ axes).T.cov(), expected, atol=0.03 * expected.max())
    torch.testing.assert_close(axes @ axes.T, torch.eye(4))


@pytest.mark.parametrize("whitening", ["filters", "scalar"])
@pytest.mark.parametrize("rank", [0, 3, 30])
def test_a_wide_layers_filters_are_like_a_narrow_ones(monkeypatch, whitening, rank):
    rows = (torch.randn(200, rank) * 0.8 ** torch.arange(rank)) @ torch.randn(rank, 30) + 1

    def responses(seed):
        random = torch.Generator().manual_seed(seed)
        site = Site("", nn.Linear(30, 8), rows, None, 8, 30, Role(), False, random)
        found = statistics(site, whitening)
        if rank == 0:
            return float(found.reason == "its input is constant")
        return (rows @ found.weight.T).var(0).mean().log().item()

    decomposed = [*map(responses, range(150))]
    monkeypatch.setattr("datainit.initializers.statistics.MOST_DECOMPOSED", 10)
    mixed = [*map(responses, range(150))]
    if rank == 0:
        assert all(mixed)
    else:
        assert mixed != decomposed and np.mean(mixed) == pytest.approx(
            np.mean(decomposed), abs=0.05
        )


@pytest.mark.parametrize("chunk", [1, 500, 2000])
def test_pca_does_not_depend_on_its_chunks(monkeypatch, chunk):
    blocks = blocks_of(nn.Conv2d(3, 1, 2), smooth(10, 3, 6))
    whole = pca_kernels(blocks)
    monkeypatch.setattr("datainit.initializers.pca.CHUNK_VALUES", chunk)
    torch.testing.assert_close(pca_kernels(blocks), whole)


@pytest.mark.parametrize("seed", range(10))
def test_zca_whitens_on_the_span(seed):
    torch.manual_seed(seed)
    count, size = torch.randint(2, 30, (2,)).tolist()
    white = zca(torch.randn(count, size) * torch.logspace(0, -2, size) + 5)
    rank = min(count - 1, size)
    values = torch.linalg.eigvalsh(white.T @ white / count).flip(0)
    torch.testing.assert_close(values, (torch.arange(size) < rank).float(), atol=1e-4, rtol=0)
    assert white.mean(0).abs().max() < 1e-5


def test_statistics_gives_every_layer_hes_variance(digits):
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 26 * 26, 5))
    datainit.initialize(model, digits[0][0][:64], "statistics")
    for layer in (model[0], model[3]):
        assert abs(layer.weight.mean()) < 1e-6 and not layer.bias.any()
        assert layer.weight.var(correction=0).item() == pytest.approx(
            2 / layer.weight[0].numel(), 1e-4
        )


@pytest.mark.parametrize("method, like_he", [("covariance", True), ("scalar", False)])
def test_whitening_by_the_covariance_gives_he_back(digits, method, like_he):
    layer = nn.Conv2d(1, 2000, 3)
    datainit.initialize(layer, digits[0], f"statistics-{method}")
    weight = layer.weight.detach().flatten(1) / (2 / 9) ** 0.5
    assert ((weight.T.cov() - torch.eye(9)).abs().max() < 0.12) == like_he
    assert not like_he or stats.kstest(weight.flatten(), "norm").pvalue > 0.01


LAYERS = [
    (nn.Conv1d, {"kernel_size": 4, "stride": 3, "padding": 2, "padding_mode": "circular"}),
    (nn.Conv2d, {"kernel_size": (3, 2), "padding": "same", "dilation": (2, 1)}),
    (nn.Conv2d, {"kernel_size": 3, "stride": (2, 1), "padding": 2, "padding_mode": "reflect"}),
    (nn.Conv3d, {"kernel_size": 2, "dilation": 2, "padding": 1, "padding_mode": "replicate"}),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kind, options", LAYERS)
def test_patches_are_what_the_layer_sees(kind, options):
    layer = kind(3, 5, **options)
    inputs = torch.randn(4, 3, *[7, 8, 6][: layer.weight.ndim - 2])
    outputs = layer(inputs).movedim(1, -1).flatten(1, -2)
    patches, _ = sample_patches(layer, inputs, 10**6, torch.Generator())
    torch.testing.assert_close(
        patches @ layer.weight.flatten(1).T + layer.bias, outputs.flatten(0, 1)
    )
    some, example = sample_patches(layer, inputs, 8, torch.Generator())
    responses = some @ layer.weight.flatten(1).T + layer.bias
    assert example.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert (outputs[example] - responses[:, None]).abs().amax(2).amin(1).max() < 1e-5


@pytest.mark.parametrize("count, size", [(2000, 400), (300, 900), (500, 30)])
def test_axes_agree_with_numpy_even_beside_a_large_mean(count, size):
    rows = (torch.randn(count, size) * 0.8 ** torch.arange(size)) @ torch.linalg.qr(
        torch.randn(size, size)
    ).Q
    values, vectors = np.linalg.eigh(np.cov(rows.numpy().T, bias=True))
    centred = centre(rows + 255)[1]
    for found in (spectrum(centred), leading(centred, 10, torch.Generator())):
        np.testing.assert_allclose(found.variances[:10], values[::-1][:10], rtol=2e-3)
        assert np.abs((found.axes[:10].numpy() * vectors.T[::-1][:10]).sum(1)).min() > 0.999


@pytest.mark.parametrize(
    "method, variance",
    [("he", 2 / 576), ("xavier", 2 / 1728), ("orthogonal", 2 / 576), ("torch", 1 / 3 / 576)],
)
def test_baselines_have_their_published_variance(method, variance):
    layer = nn.Conv2d(64, 128, 3)
    nn.init.ones_(layer.weight)
    datainit.initialize(layer, torch.randn(4, 64, 3, 3), method)
    assert layer.weight.var().item() == pytest.approx(variance, rel=0.03)


def test_lsuv_gives_unit_variance(digits):
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3))
    images = digits[0][0][:64]
    datainit.initialize(model, images, "lsuv")
    for depth in (1, 3):
        assert model[:depth](images / 255).std().item() == pytest.approx(1, abs=0.11)
