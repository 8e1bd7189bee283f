"""The one place where input is understood and checked."""

from napari_sslm.image.companions import as_label_map
from napari_sslm.image.frame import Frame
from napari_sslm.image.parse import as_image, as_images
from napari_sslm.image.placement import Placement
from napari_sslm.image.source import Image

__all__ = ["Frame", "Image", "Placement", "as_image", "as_images", "as_label_map"]
