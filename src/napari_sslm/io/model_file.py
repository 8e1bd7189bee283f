"""Model files."""

import os

from napari_sslm.adapt.levels import Levels
from napari_sslm.adapt.pixel_size import PixelSize
from napari_sslm.classes.decoder import Decoder, Smoothing, Term
from napari_sslm.codebooks.codebook import Codebook
from napari_sslm.codebooks.colour import Colours
from napari_sslm.codebooks.epitome.quantiser import Epitome
from napari_sslm.codebooks.intensity import GreyLevels
from napari_sslm.codebooks.patches import Patches, PatchFilters
from napari_sslm.codebooks.shapes import Shapes
from napari_sslm.io.archive import Archive
from napari_sslm.model import Class, Model
from napari_sslm.settings import Settings
from napari_sslm.similarity.similarity import Similarity

# These names and their classes' fields are the file format: a change to them needs a new version and a migration.
_ARCHIVE = Archive(
    "napari-sslm model",
    1,
    {
        "model": Model,
        "class": Class,
        "settings": Settings,
        "decoder": Decoder,
        "term": Term,
        "smoothing": Smoothing,
        "similarity": Similarity,
        "codebook": Codebook,
        "levels": Levels,
        "pixel-size": PixelSize,
        "grey-levels": GreyLevels,
        "colours": Colours,
        "epitome": Epitome,
        "shapes": Shapes,
        "patches": Patches,
        "patch-filters": PatchFilters,
    },
)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    _ARCHIVE.save(path, model)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote."""
    model = _ARCHIVE.load(path)
    if not isinstance(model, Model):
        raise ValueError(f"{os.fspath(path)} holds no model")
    return model
