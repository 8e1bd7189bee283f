"""What every unsupervised fitter returns."""

from typing import NamedTuple

from napari_sslm._types import Array
from napari_sslm.classes.decoder import Decoder


class Fit(NamedTuple):
    decoder: Decoder
    joint: Array
    """p(code, class), (n_codes, K)."""
    evidence: Array | None = None
    """Rows of a number of classes and its support, where the number was chosen; the best supported one was."""


def too_few_values(count: int, found: int) -> ValueError:
    return ValueError(f"{count} classes were asked for, but the image has only {found} distinct values; ask for fewer")
