"""napari on a segmented sample."""

from typing import Any

import napari


def start(viewer: napari.Viewer) -> Any:
    """Open the head phantom and the Segment dock, and press Run; return the dock."""
    viewer.open_sample("napari-sslm", "head-phantom")
    dock = viewer.window.add_plugin_dock_widget("napari-sslm", "Segment")[1]
    dock.run()
    return dock


def show() -> None:
    """Open a viewer, and return when it is closed."""
    start(napari.Viewer(title="napari-sslm"))
    napari.run()
