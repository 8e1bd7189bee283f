import numpy as np
from gui.driving import bands, click, open_dock, pasted, settle

import napari_sslm as sslm


def test_the_slider_moves_through_the_hierarchy_without_running_again(viewer):
    viewer.add_image(bands()[0], name="a")
    dock = open_dock(viewer, "Regions")
    click(dock.run_button)
    made, layer = dock.made, viewer.layers["a regions"]
    np.testing.assert_array_equal(pasted(viewer, dock)["regions"].labels, layer.data)
    dock.level.setValue(0)
    settle()
    assert dock.made is made
    assert dock.count.text() == f"{made.value.count_at(0):,} regions"
    np.testing.assert_array_equal(pasted(viewer, dock)["labels"], layer.data)
    dock.boundaries.click()
    np.testing.assert_array_equal(viewer.layers["a boundaries"].data, made.value.boundary_strength)


def test_pitman_yor_offers_alternatives_and_its_covariance(viewer):
    viewer.add_image(bands()[0], name="a")
    dock = open_dock(viewer, "Regions")
    dock.method.value = "pitman-yor"
    dock.settings.build()
    dock.settings.widgets["n_sites"].value = 60
    click(dock.run_button)
    regions = dock.made.value
    assert dock.alternative.count() == len(regions.alternatives) > 1
    assert dock.covariance.image.width() == len(regions.covariance)
    dock.alternative.value = 1
    dock.alternative.activated.emit(1)
    np.testing.assert_array_equal(viewer.layers["a regions"].data, regions.alternatives[1].labels)
    np.testing.assert_array_equal(pasted(viewer, dock)["labels"], regions.alternatives[1].labels)


def test_weights_are_trained_saved_opened_and_used(viewer, answer):
    image, truth = bands()
    layer = viewer.add_image(image, name="a")
    viewer.add_labels(truth.copy())
    dock = open_dock(viewer, "Regions")
    dock.train_button.click()
    settle()
    path = answer("own.sslmr")
    dock.save_button.click()
    settle()
    dock.open_weights(path)
    settle()
    assert dock.weights.currentText() == "own.sslmr"
    click(dock.run_button)
    np.testing.assert_array_equal(viewer.layers["a regions"].data, sslm.segment_regions(layer, weights=path).labels)
