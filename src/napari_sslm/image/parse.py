"""From what the user passes (arrays, layers, lists of layers) to an `Image`."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from napari_sslm.image.axes import Axes, AxisChoice, looks_rgb
from napari_sslm.image.frame import bounding_box
from napari_sslm.image.placement import Placement
from napari_sslm.image.source import Image
from napari_sslm.image.units import conversion, length_unit
from napari_sslm.limits import MAX_CHANNELS, MAX_CLASS_ID


def is_layer(source: object) -> bool:
    """Whether `source` is a napari layer, told without importing napari."""
    return all(hasattr(source, name) for name in ("data", "affine", "axis_labels", "name"))


def as_image(
    source: Any,
    *,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    mask: Any = None,
    level: int | None = None,
) -> Image:
    """Understand and check an image.

    Parameters
    ----------
    source
        A NumPy, dask or zarr array, a napari layer, a list of layers taken as channels, or an `Image`.
    channel_axis, time_axis
        An axis, None for no such axis, or "auto": napari's RGB rule, and a layer's axis labels.
    spacing, unit
        The pixel size along each spatial axis, and its unit ("nm", "um", "mm", "cm" or "m"). A layer brings its own.
    mask
        An array or layer of the image's shape less its channels; pixels where it is 0 are left out.
    level
        Which level of a pyramid to use; the finest by default.
    """
    if isinstance(source, Image):
        image = source
        if (channel_axis, time_axis) != ("auto", "auto") or level not in (None, image.level):
            raise ValueError(f"{image.name!r} already has its axes and level; choose them where it is made or read")
    elif isinstance(source, list | tuple) and source and all(map(is_layer, source)):
        image = _stack([as_image(one, channel_axis=channel_axis, time_axis=time_axis, level=level) for one in source])
    elif is_layer(source):
        if not hasattr(source, "multiscale") or not hasattr(source.data, "dtype"):
            raise ValueError(f"layer {source.name!r} holds no pixels; choose an image layer")
        image = from_levels(
            list(source.data) if source.multiscale else [source.data],
            Placement.of_layer(source),
            channel_axis=channel_axis,
            time_axis=time_axis,
            rgb=bool(getattr(source, "rgb", False)),
            level=level,
            name=str(source.name),
            metadata=dict(source.metadata),
        )
    else:
        array = _as_array(source, "the image")
        rgb = looks_rgb(array.shape) and (
            channel_axis == "auto" or (channel_axis in (-1, array.ndim - 1) and array.shape[-1] == 3)
        )
        image = from_levels([array], None, channel_axis=channel_axis, time_axis=time_axis, rgb=rgb, level=level)
    if spacing is not None or unit is not None:
        image = _with_spacing(image, spacing, unit)
    return image if mask is None else _with_mask(image, mask)


def as_images(sources: Any, *, spacings: Any = None, masks: Any = None, **options: Any) -> list[Image]:
    """A list of images, each with its own entry of `spacings` and `masks`. Anything but a list or tuple is one."""
    single = not isinstance(sources, list | tuple)
    sources = [sources] if single else sources
    if not sources:
        raise ValueError("the list of images is empty; give at least one")
    each = {
        name: [values] if single else one_each(values, sources, name + "s")
        for name, values in (("spacing", spacings), ("mask", masks))
        if values is not None
    }
    return [as_image(source, **options | {name: each[name][i] for name in each}) for i, source in enumerate(sources)]


def one_each(values: Any, images: Sequence[Any], what: str) -> list[Any]:
    """`values` as a list with an entry for each image."""
    values = [None] * len(images) if values is None else values
    if not hasattr(values, "__len__") or len(values) != len(images):
        raise ValueError(f"{what} must be a list with one entry for each of the {len(images)} images")
    return list(values)


def from_levels(
    levels: Sequence[Any],
    placement: Placement | None,
    *,
    channel_axis: AxisChoice = "auto",
    time_axis: AxisChoice = "auto",
    rgb: bool = False,
    level: int | None = None,
    **known: Any,
) -> Image:
    """An image from pyramid levels, finest first, and the finest's placement. `known` are more fields of `Image`."""
    level = level or 0
    if not 0 <= level < len(levels):
        raise ValueError(f"level={level} does not exist; choose a level from 0 to {len(levels) - 1}")
    array = _as_array(levels[level], "the image")
    labels = None if placement is None else placement.axis_labels
    if rgb and channel_axis not in ("auto", -1, array.ndim - 1):
        raise ValueError(f"an RGB image has its channels last, not on channel_axis={channel_axis}")
    if rgb:
        array = array[..., :3]
    axes = Axes.choose(tuple(array.shape), channel_axis, time_axis, rgb=rgb, labels=labels)
    data = axes.arrange(array)
    if data.shape[1] > MAX_CHANNELS:
        raise ValueError(f"{data.shape[1]} channels are more than the limit of {MAX_CHANNELS}; check channel_axis")
    known["placed"] = placement is not None
    placement = placement or Placement.plain(array.ndim - rgb)
    calibrated = not np.array_equal(placement.spacing, np.ones(placement.ndim))
    placement = placement.coarsened(np.divide(levels[0].shape, levels[level].shape)[: placement.ndim])
    units = [length_unit(name) for name in placement.units]
    unit = units[axes.space[-1]]
    lengths = [float(step) * conversion(own, unit) for step, own in zip(placement.spacing, units, strict=True)]
    spacing = axes.arrange_spatial(lengths, lengths[axes.space[-1]])
    _check_spacing(spacing)
    pyramid = tuple(levels) if len(levels) > 1 else ()
    calibrated = calibrated or unit is not None or level > 0
    return Image(data, axes, placement, spacing, unit, calibrated, rgb=rgb, level=level, pyramid=pyramid, **known)


def as_label_map(source: Any, image: Image, what: str = "labels") -> Any:
    """Check that an array or layer holds class numbers on the grid of `image`; return it as (T, Z, Y, X)."""
    labels = _on_grid(source, image, what)
    if not isinstance(labels, np.ndarray):
        if labels.dtype.kind not in "bui":
            raise ValueError(f"lazy {what} must have an integer dtype, not {labels.dtype}")
        return labels
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.rint(labels)):
        raise ValueError(f"{what} must be whole numbers, with 0 for unlabelled pixels")
    if labels.min() < 0 or labels.max() > MAX_CLASS_ID:
        raise ValueError(f"{what} must lie between 0 and {MAX_CLASS_ID}, but span {labels.min()} to {labels.max()}")
    return labels if labels.dtype.kind in "ui" else labels.astype(np.uint16)


def _as_array(source: Any, what: str) -> Any:
    """A NumPy array, or a dask array if `source` is stored in chunks."""
    if hasattr(source, "chunks") and not hasattr(source, "dims"):
        import dask.array as da

        array = source if isinstance(source, da.Array) else da.from_array(source, source.chunks or "auto", name=False)
    elif np.ma.isMaskedArray(source):
        array = source.astype(np.float32).filled(np.nan)
    else:
        array = np.asarray(source)
    if array.dtype.kind not in "buif":
        hint = "; take its magnitude first" if array.dtype.kind == "c" else ""
        raise ValueError(f"{what} must be an array of real numbers or a layer, not {array.dtype.name} data{hint}")
    return array


def _stack(parts: list[Image]) -> Image:
    """Several layers as the channels of one image."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part in parts[1:]:
        if part.axes.label_shape != first.axes.label_shape:
            raise ValueError(
                f"channel {part.name!r} has shape {part.axes.label_shape}, "
                f"but {first.name!r} has shape {first.axes.label_shape}"
            )
        if _misfit(part.label_placement, part.axes.label_shape, first) > 0.5:
            raise ValueError(f"channel {part.name!r} does not lie on {first.name!r}; give both the same placement")
    names = [p.name if p.n_channels == 1 else f"{p.name} [{c}]" for p in parts for c in range(p.n_channels)]
    time = first.axes.time
    if time is not None:
        time += first.axes.channel is None or first.axes.channel > time
    return replace(
        first,
        data=np.concatenate([part.data for part in parts], 1),
        axes=Axes((len(names), *first.axes.label_shape), 0, time),
        placement=first.label_placement.with_axis(0),
        rgb=False,
        channel_names=tuple(names),
        pyramid=_stack_levels(parts),
    )


def _stack_levels(parts: list[Image]) -> tuple[Any, ...]:
    """The pyramids of several channels as one, channels first. It is lazy, and empty unless their levels agree."""
    if len({tuple(level.shape for level in part.pyramid) for part in parts}) > 1 or not parts[0].pyramid:
        return ()
    import dask.array as da

    def channels_first(part: Image, level: Any) -> Any:
        array = da.asarray(_as_array(level, "the image"), name=False)
        return array[None] if part.axes.channel is None else da.moveaxis(array, part.axes.channel, 0)[: part.n_channels]

    levels = zip(*([channels_first(part, level) for level in part.pyramid] for part in parts), strict=True)
    return tuple(map(da.concatenate, levels))


def _check_spacing(spacing: Sequence[float]) -> None:
    if not all(0 < step < np.inf for step in spacing):
        raise ValueError(f"spacing must be positive and finite, not {tuple(spacing)}")


def _with_spacing(image: Image, spacing: float | Sequence[float] | None, unit: str | None) -> Image:
    """Override the pixel size. A bare array is also placed by it."""
    if unit is not None and length_unit(unit) is None:
        raise ValueError(f"unknown unit {unit!r}; use nm, um, mm, cm or m")
    unit = length_unit(unit) or image.unit
    if spacing is None:
        return replace(image, unit=unit, calibrated=True)
    space = sorted(image.axes.space)
    steps = np.full(len(space), spacing, float) if np.ndim(spacing) == 0 else np.asarray(spacing, float)
    if steps.shape != (len(space),):
        raise ValueError(f"spacing needs one number for each of the {len(space)} spatial axes, not {spacing}")
    _check_spacing(steps.tolist())
    scale = np.ones(image.placement.ndim)
    scale[space] = steps
    placement = image.placement
    if not image.placed:
        units = tuple(unit if unit and axis in space else "pixel" for axis in range(placement.ndim))
        placement = replace(placement, scale=scale, units=units)
    arranged = image.axes.arrange_spatial(scale.tolist(), float(steps.min()))
    return replace(image, spacing=arranged, unit=unit, calibrated=True, placement=placement)


def _with_mask(image: Image, mask: Any) -> Image:
    inside = _on_grid(mask, image, "mask")
    if inside.dtype != bool:
        inside = abs(inside) > 0
    if image.mask is not None:
        inside = inside & image.mask
    if not isinstance(inside, np.ndarray):
        return replace(image, mask=inside)
    if not inside.any():
        raise ValueError("the mask is empty: it is 0 everywhere, so no pixel is left to segment")
    return replace(image, mask=inside, mask_box=bounding_box(inside[0] if len(inside) == 1 else inside.any(0)))


def _misfit(placement: Placement, shape: tuple[int, ...], image: Image) -> float:
    """How far the corners of another array lie from the image's, in the larger of their pixels."""
    own, own_shape = image.label_placement, np.array(image.axes.label_shape)
    sides = np.array(list(itertools.product((0, 1), repeat=len(shape))))
    to_image = np.linalg.solve(own.matrix, placement.matrix)
    corners = (sides * shape - 0.5) @ to_image[:-1, :-1].T + to_image[:-1, -1]
    return float((np.abs(corners - (sides * own_shape - 0.5)) / np.maximum(own_shape / shape, 1)).max())


def _on_grid(source: Any, image: Image, what: str) -> Any:
    """An array or layer that goes with `image`, as (T, Z, Y, X). One without the time axis serves all times."""
    shape, axes, placement = image.axes.label_shape, image.axes, None
    if isinstance(source, Image):
        what, placement = f"{what} {source.name!r}", source.label_placement
        array = source.axes.restore(source.data[:, 0])
    elif is_layer(source):
        what, placement = f"{what} layer {source.name!r}", Placement.of_layer(source)
        array = _as_array(source.data[0] if getattr(source, "multiscale", False) else source.data, f"the {what}")
    else:
        array = _as_array(source, f"the {what}")
    given = tuple(array.shape)
    if axes.channel is not None and array.ndim == len(axes.shape) and given[axes.channel] == 1:
        array = array.squeeze(axes.channel)
        placement = placement and placement.without_axis(axes.channel)
    if placement is not None and array.ndim == len(shape) and image.placed:
        unplaced = np.array_equal(placement.matrix, np.eye(array.ndim + 1))
        if np.allclose(placement.matrix, image.label_placement.matrix) or (
            unplaced and array.shape == shape and what.startswith("mask")
        ):
            pass
        elif _misfit(placement, array.shape, image) > 1:
            raise ValueError(
                f"the {what} (shape {given}) does not lie on {image.name!r} (shape {shape}): "
                "its scale, origin or orientation differs; give it the image's placement"
            )
        elif array.shape != shape:
            array = ndi.zoom(np.asarray(array), np.divide(shape, array.shape), order=0, mode="nearest", grid_mode=True)
    if axes.time is not None:
        time = axes.time - (axes.channel is not None and axes.channel < axes.time)
        if array.shape == shape[:time] + shape[time + 1 :]:
            array = np.broadcast_to(array[(*[slice(None)] * time, None)], shape)
    if array.shape != shape:
        raise ValueError(f"the {what} has shape {given}, but the image has shape {shape}")
    return axes.arrange_labels(array)
