import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paper import slow
from scipy import ndimage as ndi

import napari_sslm as sslm
from napari_sslm.similarity.labels import region_pairs


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 999), st.integers(1, 3), st.lists(st.integers(2, 9), min_size=1, max_size=5))
def test_region_counts_list_every_pair_without_replacement(seed, parts, sizes):
    rng = np.random.default_rng(seed)
    regions = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    codes = rng.integers(0, 4, (parts, len(regions))) + 4 * np.arange(parts)[:, None]
    table = region_pairs(codes, regions, 4 * parts, rng, most=None).toarray()
    expected = slow.pairs_in_regions(codes, regions + 1, 4 * parts)
    np.testing.assert_allclose(table / table.sum(), expected, atol=1e-12)
    np.testing.assert_array_equal(table > 0, expected > 0)


def test_drawn_pairs_approach_the_exact_counts():
    rng = np.random.default_rng(0)
    regions = np.repeat([0, 1], [3000, 300])
    codes = (rng.integers(0, 300, len(regions)) + 200 * regions)[None]
    exact, drawn = (region_pairs(codes, regions, 500, rng, most=most).toarray() for most in (None, 20_000))
    assert np.count_nonzero(drawn) <= 40_000 < np.count_nonzero(exact)
    np.testing.assert_allclose(*(table.reshape(5, 100, 5, 100).sum((1, 3)) for table in (drawn, exact)), atol=0.015)


@pytest.mark.parametrize("regions", ["value", "piece"])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_partial_labels_count_their_usable_pixels(stripes, of_stripes, regions, wrap):
    image, labels, mask = stripes[0], np.zeros((48, 120), np.uint8), np.ones((48, 120), bool)
    labels[2:6, 3:9] = labels[30:32, 100:104] = 7
    labels[10:13, 50:55], labels[40, 60], mask[:, 3] = 2, 4, False
    found = sslm.learn_similarity(wrap(image), of_stripes.codebook, labels=wrap(labels), regions=regions, mask=mask)
    numbers = (ndi.label(labels)[0] if regions == "piece" else labels) * mask
    expected = slow.pairs_in_regions(of_stripes.codebook.encode(image).reshape(1, -1), numbers.ravel(), 12)
    np.testing.assert_allclose(found.joint, expected, atol=1e-7)
    assert found.counts.sum() == pytest.approx(20 + 8 + 15)


def test_regions_of_different_images_stay_apart(stripes, of_stripes):
    (image, bands), codebook = stripes, of_stripes.codebook
    labels = [bands == 1, None, bands == 2]
    together = sslm.learn_similarity([image] * 3, codebook, labels=labels)
    added = sslm.learn_similarity(image, codebook, labels=labels[0]) + sslm.learn_similarity(
        image, codebook, labels=labels[2]
    )
    np.testing.assert_allclose(together.counts, added.counts, rtol=1e-5)
    assert not together.counts[::2, 1::2].any()


@pytest.mark.parametrize("share", [0, 0.3])
def test_labels_mix_with_windows_in_the_given_share(stripes, of_stripes, share):
    (image, bands), codebook = stripes, of_stripes.codebook
    labels = bands * (np.arange(48) < 5)[:, None]
    alone = sslm.learn_similarity(image, codebook, labels=labels)
    mixed = sslm.learn_similarity(image, codebook, labels=labels, label_share=share, window=2)
    np.testing.assert_allclose(mixed.joint, share * alone.joint + (1 - share) * of_stripes.joint, atol=1e-6)


def test_a_sparse_table_has_the_same_counts(stripes, of_stripes, request):
    dense = sslm.learn_similarity(stripes[0], of_stripes.codebook, labels=stripes[1], label_share=0.5)
    request.getfixturevalue("all_sparse")
    found = sslm.learn_similarity(stripes[0], of_stripes.codebook, labels=stripes[1], label_share=0.5)
    np.testing.assert_allclose(found.counts.toarray(), dense.counts, rtol=1e-5)


def test_codes_found_in_tiles_are_those_of_the_whole(mosaic, on_epitome, monkeypatch):
    whole = on_epitome.model.codebook.encode(mosaic.image)
    monkeypatch.setattr("napari_sslm.codebooks.codebook._TILE_PIXELS", 3000)
    np.testing.assert_array_equal(on_epitome.model.codebook.encode(mosaic.image), whole)


def test_labels_without_a_pair_are_refused(stripes, of_stripes):
    (image, bands), codebook = stripes, of_stripes.codebook
    lonely = np.zeros_like(bands)
    lonely[0, 0], lonely[5, 5] = 1, 2
    for labels, options in ((lonely, {}), (0 * lonely, {}), (lonely > 0, {"regions": "piece"})):
        with pytest.raises(ValueError, match="no region of two pixels"):
            sslm.learn_similarity(image, codebook, labels=labels, **options)
    with pytest.raises(ValueError, match="no region has two usable pixels"):
        sslm.learn_similarity(image, codebook, labels=bands == 1, mask=bands > 1)
    with pytest.raises(ValueError, match="one entry for each of the 2 images"):
        sslm.learn_similarity([image, image], codebook, labels=[bands])
    with pytest.raises(ValueError, match="label_share must be a number from 0 to 1"):
        sslm.learn_similarity(image, codebook, labels=bands, label_share=2)


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.2), (3, 1, 1)])
def test_the_learned_spread_is_the_root_mean_square_offset(spacing):
    labels = np.random.default_rng(0).integers(0, 4, (5, 6, 7)[-len(spacing) :])
    squares = []
    for value in (1, 2, 3):
        points = np.argwhere(labels == value) * np.divide(spacing, min(spacing))
        squares.append(((points[:, None] - points) ** 2).sum() / (len(points) * (len(points) - 1) * len(spacing)))
    assert sslm.learn_spread(labels, labels, spacing=spacing) == pytest.approx(np.sqrt(np.mean(squares)))
