"""A model set up for one image: local decoding, tile by tile."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from napari_sslm._types import Array, Window
from napari_sslm.adapt.prepared import Prepared
from napari_sslm.codebooks.codes import Codes, Grid
from napari_sslm.image import Frame, Image
from napari_sslm.image.source import load
from napari_sslm.image.windows import extent, overlap, tile_shape, tiles, widen, within
from napari_sslm.limits import MAX_RESULT_BYTES
from napari_sslm.model import Model
from napari_sslm.numerics.softmax import winners
from napari_sslm.progress import report
from napari_sslm.result import Result
from napari_sslm.threads import parallel_map, serial_blas

_TILE_PIXELS = 700_000
_HALOS_PER_TILE = {2: 16, 3: 3}
_CODE_CELL_LEVEL = 3


@dataclass(frozen=True, eq=False, repr=False)
class Adapted:
    """What `Model.adapt` returns. A window decoded alone gets the same result as in the whole image."""

    model: Model
    prepared: Prepared
    strokes: Any = None
    """(T, Z, Y, X) class numbers that painted pixels keep, or None."""
    codes: Mapping[int, Codes] = field(default_factory=dict)
    """By time, codes of the image's whole box that need not be computed again."""

    @property
    def image(self) -> Image:
        """The image with its fill left out, and its spacing in the model's unit."""
        return self.prepared.image

    @property
    def label_dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(max(self.model.class_ids))

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """Frames given to `decode` must start at multiples of this from the corner of ``image.box``."""
        cells = Grid(self.image.spacing, self.image.ndim)
        wide = _CODE_CELL_LEVEL if self.model.codebook.reach else 0
        return cells.cell(max(self.model.decoder.top_level(cells), wide))

    @cached_property
    def halo(self) -> tuple[int, ...]:
        """The margin, in pixels along z, y and x and in multiples of `grid`, that a tile needs around it."""
        image = self.image
        reach = self.model.decoder.reach(Grid(image.spacing, image.ndim))
        reach = reach + self.model.codebook.reach / np.array(image.spacing)
        sides = zip(reach, self.grid, image.shape, strict=True)
        return tuple(math.ceil(far / unit) * unit if side > 1 else 0 for far, unit, side in sides)

    @property
    def tile(self) -> tuple[int, ...]:
        """A tile shape whose halo costs little."""
        least = tile_shape(extent(self.image.box), (1, 1, 1), _TILE_PIXELS)
        wanted = np.maximum(least, np.array(self.halo) * _HALOS_PER_TILE[self.image.ndim])
        return tuple(math.ceil(side / unit) * unit for side, unit in zip(wanted, self.grid, strict=True))

    def decode(self, frame: Frame, strokes: Array | None = None) -> tuple[Array, Array]:
        """Labels (Z, Y, X) and probabilities (K, Z, Y, X) of a frame from ``prepared.read``, halo included."""
        with serial_blas():
            return self._decode(self.model.codebook.encode_frame(frame), strokes)

    def decode_window(self, time: int, window: Window) -> tuple[Array, Array]:
        """Labels (Z, Y, X) and probabilities (K, Z, Y, X) of any window, reading only it and its halo."""
        labels = np.zeros(extent(window), self.label_dtype)
        probabilities = np.zeros((len(self.model.classes), *labels.shape), np.float32)
        if inside := overlap(window, self.image.box):
            part = within(inside, window)
            self._fill(time, inside, labels[part], probabilities[(slice(None), *part)])
        return labels, probabilities

    def segment(self) -> Result:
        """Decode everything: at once if the image is in memory, and as dask arrays if it is lazy."""
        if self.image.lazy:
            from napari_sslm.tiling import lazy_segmentation

            labels, probabilities = lazy_segmentation(self)
        else:
            labels, probabilities = self._decode_all()
        return Result(self.image.axes.restore(labels), self.image.axes.restore(probabilities), self)

    def _decode_all(self) -> tuple[Array, Array]:
        image, count = self.image, len(self.model.classes)
        shape = (image.n_times, *image.shape)
        if (size := math.prod(shape) * (4 * count + 1)) > MAX_RESULT_BYTES:
            raise ValueError(
                f"the result would take {size / 2**30:.0f} GB, more than the limit of {MAX_RESULT_BYTES >> 30} GB in "
                "memory; pass the image as a dask or zarr array"
            )
        labels, probabilities = np.zeros(shape, self.label_dtype), np.zeros((count, *shape), np.float32)
        jobs = [(time, window) for time in range(image.n_times) for window in tiles(image.box, self.tile, self.grid)]

        def work(number: int) -> None:
            report("Labelling", number / len(jobs))
            time, window = jobs[number]
            self._fill(time, window, labels[(time, *window)], probabilities[(slice(None), time, *window)])

        parallel_map(work, range(len(jobs)))
        return labels, probabilities

    def _fill(self, time: int, window: Window, labels: Array, probabilities: Array) -> None:
        """Write a window's result into zeroed arrays of its shape."""
        image = self.image
        if isinstance(image.mask, np.ndarray) and not image.mask[(time, *window)].any():
            return
        wide = widen(window, self.halo, image.box, self.grid)
        strokes = None if self.strokes is None else load(self.strokes[(time, *wide)])
        if (codes := self.codes.get(time)) is None:
            found = self.decode(self.prepared.read(time, wide), strokes)
        else:
            found = self._decode(codes if wide == image.box else codes.crop(within(wide, image.box)), strokes)
        core = within(window, wide)
        labels[:], probabilities[:] = found[0][core], found[1][(slice(None), *core)]

    def _decode(self, codes: Codes, strokes: Array | None) -> tuple[Array, Array]:
        classes, ids = self.model.classes, np.array(self.model.class_ids, self.label_dtype)
        probabilities = self.model.decoder.decode(codes)
        if [one.columns for one in classes] != [(column,) for column in range(len(probabilities))]:
            probabilities = np.stack([probabilities[list(one.columns)].sum(0) for one in classes])
        found = winners(probabilities)
        if strokes is not None:
            painted = np.flatnonzero(strokes.astype(bool) & codes.valid)
            painted = painted[np.isin(strokes.flat[painted], ids)]
            found.flat[painted] = np.searchsorted(ids, strokes.flat[painted])
            probabilities.reshape(len(ids), -1)[:, painted] = np.arange(len(ids))[:, None] == found.flat[painted]
        consecutive = ids[-1] == len(ids)
        return (found + np.uint8(1) if consecutive else ids.take(found)) * codes.valid, probabilities
