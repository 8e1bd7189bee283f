"""Choosing images with their labels, to train on."""

from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_sslm.gui.choosers import LayerChoice, is_image, is_labels
from napari_sslm.gui.session import Session
from napari_sslm.gui.widgets import Form, button, fill


class PairChooser(QWidget):
    """Rows of an image layer and its Labels layer, and with `masked` an optional mask."""

    changed = Signal()

    def __init__(self, session: Session, *, masked: bool = False) -> None:
        super().__init__()
        self._session, self._form = session, Form()
        self.rows: list[tuple[LayerChoice, LayerChoice]] = []
        self.mask_boxes: list[LayerChoice] = []
        self._masked = masked
        self.add_button = button("Add another image", self.add, "Train on one more image with its labels.")
        fill(self, self._form, self.add_button)
        self.add()

    @property
    def pairs(self) -> tuple[list[Any], list[Any]]:
        """The images and the labels of the complete rows."""
        chosen = [(image.value, labels.value) for image, labels in self.rows if image.value and labels.value]
        return [image for image, _ in chosen], [labels for _, labels in chosen]

    @property
    def masks(self) -> list[Any]:
        """The mask, or None, of each complete row."""
        return [box.value for box, row in zip(self.mask_boxes, self.rows, strict=True) if all(one.value for one in row)]

    def add(self) -> None:
        used = [box.value for pair in self.rows for box in pair]
        image = LayerChoice(self._session, is_image, "An image to learn from.", none="none" if self.rows else "")
        labels = LayerChoice(self._session, is_labels, "Its whole or partial labels, with 0 where nothing is known.")
        layers = [layer for layer in self._session.viewer.layers if layer not in used]
        for box, accepts in ((image, is_image), (labels, is_labels)):
            if unused := list(filter(accepts, layers)):
                box.value = unused[0]
            box.currentIndexChanged.connect(lambda _: self.changed.emit())
        labels.setPlaceholderText("no labels")
        self.rows.append((image, labels))
        self._form.add(f"Image {len(self.rows)}", image)
        self._form.add("labels", labels)
        if self._masked:
            self.mask_boxes.append(LayerChoice(self._session, is_labels, "Leave out where this is 0.", none="none"))
            self._form.add("mask", self.mask_boxes[-1])
        self.changed.emit()
