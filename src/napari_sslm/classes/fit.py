"""What the unsupervised fitters share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_sslm._types import Array
from napari_sslm.classes.decoder import Decoder
from napari_sslm.codebooks.codes import Codes

_AT_RISK = 0.06
_LEAST_SHARE = 0.004


class Fit(NamedTuple):
    decoder: Decoder
    joint: Array
    """p(code, class), (n_codes, K)."""
    evidence: Array | None = None
    """Rows of a number of classes and its support, where the number was chosen; the best supported one was."""


def too_few_values(count: int, found: int) -> ValueError:
    return ValueError(f"{count} classes were asked for, but the image has only {found} distinct values; ask for fewer")


def best_count(evidence: Array) -> int:
    return int(evidence[evidence[:, 1].argmax(), 0])


def keep_every_class(decoder: Decoder, shares: Array, pieces: list[Codes]) -> Decoder:
    """The decoder with the offset raised of any class that smoothing would wipe out. `shares` are their sizes."""
    if shares.min() > _AT_RISK:
        return decoder
    for _ in range(8):
        beliefs = [decoder.decode(codes)[:, codes.valid] for codes in pieces]
        belief = np.concatenate(beliefs, 1)[:, :: 1 + sum(one.shape[1] for one in beliefs) // 200_000]
        lost = np.setdiff1d(np.arange(len(belief)), belief.argmax(0))
        if not len(lost):
            break
        deficit = np.log(belief.max(0) / belief[lost]) / decoder.gain
        offset = decoder.offset.copy()
        offset[lost] += np.quantile(deficit, _LEAST_SHARE, axis=1) / 2 + 0.1
        decoder = replace(decoder, offset=offset)
    return decoder
