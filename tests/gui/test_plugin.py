"""The manifest, and what holds for every dock."""

import numpy as np
import pytest
from gui.driving import bands, click, open_dock, run, settle
from npe2 import PluginManifest
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLabel, QPushButton

import napari_sslm as sslm
from napari_sslm.gui import demo
from napari_sslm.gui.widgets import Fold

MANIFEST = PluginManifest.from_distribution("napari-sslm")
DOCKS = [widget.display_name for widget in MANIFEST.contributions.widgets]


def test_every_command_of_the_manifest_can_be_imported():
    MANIFEST.validate_imports()
    assert "napari-sslm.segment" in [item.command for item in MANIFEST.contributions.menus["napari/layers/segment"]]


def test_the_layers_menu_opens_the_segment_dock(viewer):
    def actions(menu):
        for action in menu.actions():
            yield action
            yield from actions(action.menu()) if action.menu() else ()

    next(action for action in actions(viewer.window.layers_menu) if action.text().startswith("Segment (")).trigger()
    assert "Segment (napari-sslm)" in viewer.window.dock_widgets


@pytest.mark.parametrize("key", ["texture-mosaic", "stained-tissue"])
def test_a_sample_opens_ready_to_run(viewer, key):
    layers = viewer.open_sample("napari-sslm", key)
    assert open_dock(viewer).inputs.image.value is layers[-1]


def test_the_demo_segments_the_head_and_the_console_has_the_same_objects(viewer, monkeypatch):
    console = {}
    monkeypatch.setattr(type(viewer), "update_console", lambda _, variables: console.update(variables))
    dock = demo.start(viewer)
    settle()
    assert sslm.metrics.matched_accuracy(viewer.layers["head classes"].data, viewer.layers["head truth"].data) > 0.9
    assert console["sslm"] is sslm
    assert console["sslm_result"] is dock.made.value
    assert console["sslm_model"] is dock.made.value.model
    assert console["sslm_codebook"] is dock.made.value.model.codebook


def test_every_dock_unfolded_fits_350_pixels_explains_its_controls_and_shows_names_as_text(viewer):
    viewer.add_image(np.stack([bands(48)[0]] * 4), name="<b>a very long name</b> " * 6)
    viewer.add_labels(np.ones((4, 48, 48), np.uint8), name="other " * 20)
    click(run(viewer, 3).result.paint_button)
    for name in set(DOCKS) - {"Measurements"}:
        dock = open_dock(viewer, name)
        for fold in dock.findChildren(Fold):
            fold.toggle.setChecked(True)
        settle()
        assert dock.width() <= 350, name
        assert dock.widget().width() <= dock.viewport().width(), name
        for button in dock.findChildren(QAbstractButton):
            assert not button.isVisible() or button.width() >= button.fontMetrics().horizontalAdvance(button.text())
        for control in dock.findChildren(QComboBox) + dock.findChildren(QPushButton):
            assert not control.isVisible() or control.toolTip() or isinstance(control.parent(), Fold), (name, control)
        for label in dock.findChildren(QLabel):
            assert "<b>" not in label.text() or label.textFormat().name == "PlainText"
