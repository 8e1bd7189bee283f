"""The codes of a whole image, held in memory."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from napari_sslm._types import Array, Window
from napari_sslm.adapt.prepared import Prepared
from napari_sslm.codebooks.codebook import Codebook
from napari_sslm.codebooks.codes import Codes, Grid
from napari_sslm.image import Image
from napari_sslm.image.windows import extent, tile_shape, tiles, widen, within
from napari_sslm.limits import MAX_HELD_PIXELS
from napari_sslm.progress import report
from napari_sslm.threads import parallel_map

_TILE_PIXELS = 2_000_000
_CODE_CELL_LEVEL = 3


def check_held(image: Image, times: int) -> None:
    """Refuse, before reading it, an image of which `times` time points cannot be held at once."""
    if (pixels := times * math.prod(image.shape)) > MAX_HELD_PIXELS:
        raise ValueError(
            f"{image.name!r} has {pixels:,} pixels, more than the limit of {MAX_HELD_PIXELS:,} that can be held at "
            "once; crop it or choose a coarser pyramid level"
        )


def all_codes(codebook: Codebook, prepared: Prepared, time: int, *, wanted: Array | None = None) -> Codes:
    """The codes of one time point, found tile by tile. Tiles without a `wanted` pixel stay unread and invalid."""
    image = prepared.image
    grid = Grid(image.spacing, image.ndim)
    values = np.full((len(codebook.parts), *image.shape), codebook.size, np.uint16)
    halo, cell = [math.ceil(codebook.reach / step) for step in image.spacing], grid.cell(_CODE_CELL_LEVEL)
    windows: list[Window] = tiles(image.box, tile_shape(extent(image.box), image.spacing, _TILE_PIXELS), cell)
    windows = [window for window in windows if wanted is None or wanted[window].any()]

    def work(number: int) -> None:
        report("Finding codes", number / len(windows))
        wide = widen(windows[number], halo, image.box, cell)
        found = codebook.encode_frame(prepared.read(time, wide)).values
        values[(slice(None), *windows[number])] = found[(slice(None), *within(windows[number], wide))]

    parallel_map(work, range(len(windows)))
    return Codes(values, values[0] < codebook.size, codebook.bounds, grid)


def histograms(codes: Array, groups: Array, count: int, size: int) -> Any:
    """CSR (count, size): how often each of the (V, n) `codes` occurs in each of the (n,) `groups`."""
    ones, rows = np.ones(codes.size), np.tile(groups.astype(np.int32), len(codes))
    return sparse.csr_array((ones, (rows, codes.ravel())), (count, size))
