"""What ``preset="auto"`` chooses for an image."""

from napari_sslm.adapt.survey import Survey
from napari_sslm.presets import PRESETS
from napari_sslm.settings import Settings


def choose_settings(survey: Survey) -> tuple[Settings, str]:
    """Settings for an image, and why, in plain words."""
    if survey.image.ndim == 3:
        return PRESETS["mri"], "Tissues differ in brightness, so each pixel is classed by its own value."
    return PRESETS["tissue"], "Areas differ in colour and texture."
