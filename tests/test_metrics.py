import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score

from napari_sslm import metrics

maps = arrays(np.int64, (4, 6), elements=st.integers(1, 4))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(maps, maps, st.sampled_from([1, 10**9]))
def test_partition_measures_agree_with_slow_versions(labels, truth, stretch):
    covered = sum(
        (truth == t).mean()
        * max(((truth == t) & (labels == k)).sum() / ((truth == t) | (labels == k)).sum() for k in range(1, 5))
        for t in np.unique(truth)
    )
    best = max((np.array([0, *order])[labels] == truth).mean() for order in itertools.permutations(range(1, 5)))
    renamed = labels * stretch
    assert metrics.covering(renamed, truth) == pytest.approx(covered)
    assert metrics.matched_accuracy(renamed, truth) == pytest.approx(best)
    assert metrics.rand_index(renamed, truth) == pytest.approx(rand_score(truth.ravel(), labels.ravel()))
    assert metrics.variation_of_information(renamed, truth) == pytest.approx(
        variation_of_information(truth, labels).sum()
    )


def test_unscored_pixels_are_left_out():
    labels, truth = [7, 7, 2, 2, 2, 9], [1, 1, 1, 2, 2, 0]
    table = metrics.overlap(labels, truth)
    assert table.counts.tolist() == [[1, 2], [2, 0]]
    assert (table.label_ids.tolist(), table.truth_ids.tolist()) == ([2, 7], [1, 2])
    assert metrics.match(labels, truth) == {2: 2, 7: 1}
    assert metrics.dice(labels, truth) == {1: 0.0, 2: 0.8}


def test_calibration_error_is_the_weighted_gap():
    assert metrics.calibration_error([0.75] * 4, [1, 1, 1, 0]) == pytest.approx(0)
    assert metrics.calibration_error([1, 1, 0.5, 0.5], [1, 0, 1, 0]) == pytest.approx(0.25)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="shape"):
        metrics.covering(np.ones(3), np.ones(4))
    with pytest.raises(ValueError, match="0 everywhere"):
        metrics.dice(np.ones(3), np.zeros(3))
    with pytest.raises(ValueError, match="probability"):
        metrics.calibration_error([2.0], [True])
