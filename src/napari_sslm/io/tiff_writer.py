"""Writing TIFF, whole or piece by piece."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_sslm._types import Array
from napari_sslm.image import Image
from napari_sslm.image.units import conversion
from napari_sslm.io.atomic import replacing
from napari_sslm.io.tiff import IMAGEJ_KEY
from napari_sslm.progress import report

_TILE = 512
_PIECE_BYTES = 64 << 20
_OPTIONS: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib", "compressionargs": {"level": 1}}


def write(path: Path, data: Array, image: Image, channel_names: Sequence[str] = ()) -> None:
    """Save (T, C, Z, Y, X) with the pixel size of `image`: for ImageJ if it came from there, else as OME-TIFF."""
    options: dict[str, Any]
    big = data.nbytes > 2**31
    wanted = image.metadata.get(IMAGEJ_KEY) or (image.calibrated and not image.unit)  # OME has no size without a unit
    with replacing(path) as temporary:
        if wanted and not big and data.dtype.char in "BHf" and not path.stem.lower().endswith(".ome"):
            depth, height, width = image.spacing
            notes = {"spacing": depth, "unit": image.unit or "pixel"} if image.calibrated else {}
            options = _OPTIONS | {"resolution": (1 / width, 1 / height), "metadata": {"axes": "TZCYX"} | notes}
            tifffile.imwrite(temporary, data.transpose(0, 2, 1, 3, 4), imagej=True, ome=False, **options)
        else:
            tifffile.imwrite(temporary, data, bigtiff=big, ome=True, **_OPTIONS, **_described(image, channel_names))


def write_tiled(path: Path, levels: Sequence[Any], image: Image, channel_names: Sequence[str] = ()) -> None:
    """Save the (T, C, Z, Y, X) levels of a pyramid as one tiled OME-TIFF, reading them a piece at a time."""
    with replacing(path) as temporary, tifffile.TiffWriter(temporary, bigtiff=True, ome=True) as file:
        for number, level in enumerate(levels):
            options: dict[str, Any] = _OPTIONS | {"tile": (_TILE, _TILE), "buffersize": _PIECE_BYTES // 4}
            if number == 0:
                options |= _described(image, channel_names) | {"subifds": len(levels) - 1}
            else:
                options |= {"subfiletype": 1, "metadata": None}
            file.write(_tiles(level, f"Writing {path.name}"), shape=level.shape, dtype=level.dtype, **options)


def _described(image: Image, channel_names: Sequence[str]) -> dict[str, Any]:
    """tifffile's keywords for the axes, pixel size and channel names of an OME-TIFF."""
    metadata: dict[str, Any] = {"axes": "TCZYX"} | ({"Channel": {"Name": list(channel_names)}} if channel_names else {})
    if not image.unit:
        return {"metadata": metadata}
    sizes = dict(zip("ZYX", (step * conversion(image.unit, "um") for step in image.spacing), strict=True))
    metadata |= {f"PhysicalSize{axis}": sizes[axis] for axis in "ZYX"[-image.ndim :]}
    return {"metadata": metadata, "resolution": (1e4 / sizes["X"], 1e4 / sizes["Y"]), "resolutionunit": "CENTIMETER"}


def _tiles(data: Any, step: str) -> Iterator[Array]:
    """The tiles of (T, C, Z, Y, X) in the file's order. Small planes are read several at once, large ones in parts."""
    *lead, depth, height, width = data.shape
    budget = _PIECE_BYTES // data.dtype.itemsize
    planes = max(1, budget // (height * width))
    rows = height if budget >= height * width else _TILE
    columns = width if budget >= rows * width else budget // rows // _TILE * _TILE
    counts = (*lead, math.ceil(depth / planes), math.ceil(height / rows), math.ceil(width / columns))
    for done, (time, channel, *corner) in enumerate(np.ndindex(*counts)):
        report(step, done / math.prod(counts))
        window = [slice(i * side, (i + 1) * side) for i, side in zip(corner, (planes, rows, columns), strict=True)]
        for plane in data[(time, channel, *window)]:
            for top in range(0, plane.shape[0], _TILE):
                yield from (plane[top : top + _TILE, left : left + _TILE] for left in range(0, plane.shape[1], _TILE))
