"""Classes from labelled images."""

from typing import Any

from napari_sslm._types import Seed
from napari_sslm.model import Model
from napari_sslm.painter import Painter
from napari_sslm.stages import split_options


def train(images: Any, labels: Any, *, preset: str = "auto", rng: Seed = 0, **options: Any) -> Model:
    """Learn classes from images with whole or partial labels."""
    labels = labels if isinstance(images, list | tuple) else [labels]
    images, changes = split_options(images, options)
    return Painter(images[0], preset=preset, rng=rng, **changes).adapt(labels[0]).model
