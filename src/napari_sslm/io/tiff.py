"""Reading TIFF in all its kinds: plain, OME, ImageJ and pyramidal slides."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_sslm.image import Placement
from napari_sslm.image.units import conversion, length_unit
from napari_sslm.io.stored import Mapped, Stored, native

IMAGEJ_KEY = "sslm_imagej"
"""True in the metadata of an image that came from an ImageJ file."""

_MOST_BYTES_READ_AT_ONCE = 32 << 20
_COARSEST_REAL_PIXEL = 40.0
"""In um. A coarser resolution tag, such as 72 or 300 dpi, is a setting for printers and no measurement."""
_TAG_UNITS = {2: 25_400.0, 3: 10_000.0, 4: 1_000.0, 5: 1.0}


def read(path: Path, *, indices: bool = False) -> Stored:
    """Open the first series of a TIFF, with its pyramid. With `indices`, a palette is not applied."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, axes = series.keyframe, series.axes
        if series.kind in ("shaped", "generic") and len(file.series) > 1 and series.ndim == page.ndim:
            same = [one for one in file.series if (one.shape, one.dtype) == (series.shape, series.dtype)]
        else:
            same = [series]
        if len(same) > 1:  # a stack that was written one page at a time
            levels, axes = [native(np.stack([one.asarray() for one in same]))], "Q" + axes
        else:
            levels = [_pixels(path, series, level) for level in range(len(series.levels))]
        ome = ElementTree.fromstring(file.ome_metadata or "").find(".//{*}Pixels") if file.is_ome else None
        sizes, unit, names = _calibration(file, page, ome)
        imagej = file.is_imagej and not file.is_ome
        colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
        alpha = sum(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
        # ImageJ's palettes are lookup tables for display: the stored numbers are the measurement.
        palette: Any = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    if palette is not None and not (indices or imagej or file.is_ome or "C" in axes):
        palette = palette.T if palette.max() < 256 else palette.T >> 8
        colour = bool((palette != palette[:, :1]).any())
        levels = [palette.astype(np.uint8)[:, slice(None) if colour else 0][level[...]] for level in levels]
        axes += "S" * colour
    elif "S" in axes and "C" in axes:
        raise ValueError("it has several channels that each hold colours; save it with one plane for each channel")
    rgb = colour and axes[-1] == "S" and levels[0].shape[-1] - alpha == 3
    if "S" in axes and alpha and not rgb:
        kept = slice(page.samplesperpixel - alpha) if page.samplesperpixel - alpha > 1 else 0
        levels = [level[(*[slice(None)] * axes.index("S"), kept)] for level in levels]
        axes = axes if kept else axes.replace("S", "")
    axes = axes[:-1] if rgb else axes
    if sizes and "Z" not in axes:
        sizes |= dict.fromkeys("QI", sizes["Z"])
    placement = Placement.plain(
        len(axes),
        scale=[sizes.get(axis, 1.0) for axis in axes],
        translate=[_position(ome, axis, unit) for axis in axes],
        units=[unit if unit and axis in sizes else "pixel" for axis in axes],
        axis_labels=[{"S": "c"}.get(axis, axis.lower()) if axis in "TCSZYX" else None for axis in axes],
    )
    return Stored(levels, placement, rgb, names, {IMAGEJ_KEY: True} if imagej else {})


def _pixels(path: Path, series: Any, level: int) -> Any:
    one = series.levels[level]
    if one.nbytes <= _MOST_BYTES_READ_AT_ONCE:
        return native(one.asarray())
    if one.dataoffset is not None:
        dtype, offset, shape = one.dtype.newbyteorder(series.parent.byteorder), one.dataoffset, one.shape
        return Mapped(lambda: np.memmap(path, dtype, "r", offset, shape))
    if not one.keyframe.is_tiled and one.nbytes <= 8 * _MOST_BYTES_READ_AT_ONCE:  # each window would unpack whole rows
        return native(one.asarray())
    from napari_sslm.io.tiff_store import open_level

    return open_level(series, level)


def _position(ome: Any, axis: str, unit: str | None) -> float:
    """Where the first plane of an OME-TIFF lies along an axis; 0 unless that is given as a length."""
    plane = None if ome is None else ome.find("{*}Plane")
    own = None if plane is None else length_unit(plane.get(f"Position{axis}Unit"))
    return float(plane.get(f"Position{axis}", 0)) * conversion(own, unit) if plane is not None and own and unit else 0.0


def _calibration(file: Any, page: Any, pixels: Any) -> tuple[dict[str, float], str | None, tuple[str, ...]]:
    """The pixel size along Z, Y and X (or nothing), its unit, and the channels' names. `pixels` is OME's element."""
    sizes: dict[str, float] = {}
    unit, names = None, ()
    width, height = (1 / density if density else 0.0 for density in page.get_resolution(scale=1))
    if pixels is not None:
        labels = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
        names = labels if all(labels) else ()
        units = {axis: length_unit(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"}
        unit = units["X"]
        sizes = {axis: float(pixels.get(f"PhysicalSize{axis}", 0)) * conversion(units[axis], unit) for axis in "ZYX"}
    elif file.is_imagej and "unit" in (notes := file.imagej_metadata or {}):
        own = {key: length_unit(str(notes.get(key)).replace("\\u00B5", "u")) for key in ("unit", "yunit", "zunit")}
        unit, depth = own["unit"], abs(float(notes.get("spacing", 1)))
        sizes = {"Z": depth * conversion(own["zunit"], unit), "Y": height * conversion(own["yunit"], unit), "X": width}
    elif file.is_lsm:
        unit, sizes = "um", {axis: file.lsm_metadata[f"VoxelSize{axis}"] * 1e6 for axis in "ZYX"}
    elif file.is_svs and (found := re.search(r"\bMPP\s*=\s*([\d.]+)", page.description)):
        unit, sizes = "um", {"X": float(found[1])}
    if not sizes.get("X") and 0 < width * (factor := _TAG_UNITS.get(page.resolutionunit, 0)) < _COARSEST_REAL_PIXEL:
        unit, sizes = "um", {"Y": height * factor, "X": width * factor}
    if not sizes.get("X"):
        return {}, None, names
    return {axis: sizes.get(axis) or sizes["X"] for axis in "ZYX"}, unit, names
