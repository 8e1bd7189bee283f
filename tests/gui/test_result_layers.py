"""`add_to` from the console, which needs no window."""

import dask.array as da
import numpy as np
import pytest
from gui.driving import bands
from napari.components import ViewerModel

import napari_sslm as sslm


@pytest.fixture
def model():
    return ViewerModel()


def test_an_array_gets_labels_and_a_hidden_probability_for_each_class(model):
    result = sslm.segment(bands()[0], 3, spacing=0.5, unit="um").renamed({2: "middle"})
    labels, *probabilities = result.add_to(model)
    np.testing.assert_array_equal(labels.data, result.labels)
    assert list(labels.features["class"]) == ["class 1", "middle", "class 3"]
    assert probabilities[1].name == "P(middle) image"
    assert tuple(labels.scale) == (0.5, 0.5)
    for class_id, layer, values in zip(result.class_ids, probabilities, result.probabilities, strict=True):
        np.testing.assert_array_equal(layer.data, values)
        np.testing.assert_allclose(layer.colormap.colors[-1], labels.get_color(class_id))
        assert not layer.visible


def test_many_classes_share_one_probability_layer_that_follows_the_selected_label(model):
    result = sslm.segment(bands(levels=range(20, 260, 30))[0], 8, preset="paper")
    labels, probability = result.add_to(model)
    labels.selected_label = 5
    np.testing.assert_array_equal(probability.data, result.probabilities[4])
    np.testing.assert_allclose(probability.colormap.colors[-1], labels.get_color(5))


def test_a_second_result_of_one_layer_replaces_the_first_but_arrays_stay_apart(model):
    layer = model.add_image(bands()[0])
    first, second = (sslm.segment(layer, count).add_to(model) for count in (3, 2))
    assert first[0] is second[0]
    assert list(model.layers) == [layer, *second]
    first, second = (sslm.segment(layer.data, 2).add_to(model) for _ in range(2))
    assert first[0] is not second[0]


def test_painting_on_the_layer_leaves_the_result_alone(model):
    result = sslm.segment(bands()[0], 3)
    before = result.labels.copy()
    result.add_to(model)[0].paint((5, 5), 3)
    np.testing.assert_array_equal(result.labels, before)


def test_a_lazy_result_shows_the_same_labels(model):
    result = sslm.segment(da.from_array(bands()[0], 48), 3)
    np.testing.assert_array_equal(np.asarray(result.add_to(model)[0].data), result.labels.compute())


def test_regions(model):
    regions = sslm.segment_regions(model.add_image(bands()[0], scale=(2, 3)))
    labels, strength = regions.add_to(model)
    np.testing.assert_array_equal(labels.data, regions.labels)
    np.testing.assert_array_equal(strength.data, regions.boundary_strength)
    assert tuple(labels.scale) == tuple(strength.scale) == (2, 3)
