"""Lazy labels and probabilities."""

from napari_sslm.image import Image


def tile_of(image: Image) -> tuple[int, ...]:
    return (1, 1024, 1024) if image.ndim == 2 else (128, 256, 256)
