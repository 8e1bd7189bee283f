import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from regions.scenes import mosaic
from skimage.color import rgb2lab
from skimage.measure import label

from napari_sslm import as_image, metrics
from napari_sslm.regions.cues import find_cues
from napari_sslm.regions.describe import describe
from napari_sslm.regions.features import FEATURES, pair_features
from napari_sslm.regions.graph import Graph, add_planes, components, find_faces, match
from napari_sslm.regions.network import Network, Rows
from napari_sslm.regions.planes import to_planes
from napari_sslm.regions.superpixels import find_superpixels
from napari_sslm.regions.truth import Truth

seeded = settings(derandomize=True, max_examples=20, deadline=None)


def graph_of(regions, values):
    faces = find_faces(regions)
    steps = values.ravel()[faces.after] - values.ravel()[faces.before]
    edges = add_planes(faces.boundary, [np.ones_like(steps), steps], len(faces.pairs))
    return Graph(add_planes(regions, [np.ones_like(values), values], regions.max() + 1), faces.pairs, edges, 1)


@seeded
@given(st.integers(0, 999))
def test_contracting_equals_measuring_the_merged_map(seed):
    rng = np.random.default_rng(seed)
    regions, values = rng.permutation(np.arange(60, dtype=np.int32) % 12).reshape(3, 4, 5), rng.random((3, 4, 5))
    groups = rng.permutation(np.arange(12, dtype=np.int32) % 5)
    fast, slow = graph_of(regions, values).contract(groups)[0], graph_of(groups[regions], values)
    np.testing.assert_allclose(fast.nodes, slow.nodes, atol=1e-5)
    rows = [np.column_stack([one.pairs, one.edges])[np.lexsort(one.pairs.T)] for one in (fast, slow)]
    np.testing.assert_allclose(*rows, atol=1e-5)


def test_a_large_region_absorbs_many_islands_in_one_round():
    pairs = np.array([[0, k] for k in range(1, 101)], np.int32)
    sizes = np.r_[600, np.full(100, 2)].astype(np.float32)
    assert match(pairs, np.arange(100), sizes, 101, 1).sum() == 50


@seeded
@given(st.integers(0, 999))
def test_counted_truth_agrees_with_the_pixels(seed):
    rng = np.random.default_rng(seed)
    regions, segments = np.arange(80).reshape(1, 8, 10) // 8, rng.integers(0, 4, (1, 8, 10))
    groups = components(np.array([[0, 1], [4, 7]], np.int32), np.ones(2, bool), 10)
    truth, merged = Truth.of(regions, [segments]).contract(groups), groups[regions]
    assert truth.covering() == pytest.approx(metrics.covering(merged, segments))
    a, b = (segments[(merged == k) & (segments > 0)] for k in (0, 3))
    assert truth.agreement(np.array([[0, 3]]))[0][0] == pytest.approx((a[:, None] == b).mean())


def test_lab_matches_scikit_image():
    rgb = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    rgb[:2] = 255
    planes = to_planes(as_image(rgb).read(), rgb=True).values[:, 0]
    np.testing.assert_allclose(100 * np.moveaxis(planes, 0, -1), rgb2lab(rgb), atol=0.1)


@pytest.mark.parametrize("shape", [(96, 96), (20, 32, 32)])
def test_superpixels_are_connected_and_keep_to_edges_and_mask(shape):
    image, truth = mosaic(shape)
    mask = np.indices(shape)[-1] > 5
    planes = to_planes(as_image(image, mask=mask).read(), rgb=False)
    superpixels = find_superpixels(planes, find_cues(planes), 100).reshape(shape) + 1
    assert np.array_equal(superpixels > 0, mask)
    assert label(superpixels, connectivity=1).max() == superpixels.max() == 100
    assert metrics.overlap(superpixels, truth * mask).counts.max(1).sum() > 0.98 * mask.sum()


@pytest.mark.parametrize(("shape", "channels"), [((64, 64), 1), ((64, 64), 9), ((12, 24, 24), 2)])
def test_features_do_not_depend_on_channels_or_dimension(shape, channels):
    frame = as_image(mosaic(shape, channels)[0], channel_axis=-1 if channels > 1 else None).read()
    graph = describe(to_planes(frame, rgb=False), 60, np.random.default_rng(0)).graph
    features = pair_features(graph, len(shape), 70.0, 1)
    assert features.shape == (len(graph.pairs), FEATURES)
    assert np.isfinite(features).all()


def test_logistic_regression_recovers_planted_weights():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 3)).astype(np.float32)
    logits = features @ [1.5, -1, 0] + 0.5
    rows = Rows(features, 1 / (1 + np.exp(-logits)), np.ones(3000))
    fitted = Network.untrained(features, (), rng).fitted(rows, rng, steps=600, rate=0.05, decay=0)
    np.testing.assert_allclose(fitted.logits(features[:100]), logits[:100], atol=0.05)


def test_a_hidden_layer_learns_what_no_line_separates():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 2)).astype(np.float32)
    rows = Rows(features, features.prod(1) > 0, np.ones(3000))
    fitted = Network.untrained(features, (16,), rng).fitted(rows, rng, steps=600, rate=0.03)
    assert ((fitted.logits(features) > 0) == rows.targets).mean() > 0.95
