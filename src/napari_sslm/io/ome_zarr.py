"""OME-Zarr: versions up to 0.5 in, and 0.5 out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_sslm.image import Image, Placement
from napari_sslm.image.axes import looks_rgb
from napari_sslm.image.units import length_unit
from napari_sslm.io.stored import Stored, corner_of

LABEL_GROUP = "labels/classes"
"""Where a store of labels keeps its arrays."""

_UNIT_NAMES = {"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter", "m": "meter"}
_TYPES = {"t": "time", "c": "channel"}


def read(path: Path) -> Stored:
    """Open the first multiscale image of a store, or a plain Zarr array."""
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        rgb = looks_rgb(node.shape)
        return Stored([node], Placement.plain(node.ndim - rgb), rgb)
    if "plate" in _attributes(node) or "well" in _attributes(node):
        raise ValueError("it is a plate or a well with many images; name one field's folder, such as A/1/0")
    if "bioformats2raw.layout" in _attributes(node):
        node = node["0"]
    attributes = _attributes(node)
    if "multiscales" not in attributes:
        raise ValueError("it has no OME 'multiscales' metadata: it is unfinished, or name an array inside it")
    pyramid = attributes["multiscales"][0]
    if "coordinateSystems" in pyramid:
        raise ValueError(f"it is OME-Zarr {attributes.get('version')}; save it as version 0.4 or 0.5")
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    scale, translate = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations", ()):
            scale, translate = scale * step.get("scale", 1), translate * step.get("scale", 1)
            translate += step.get("translation", 0)
    roles = {kind: label for label, kind in _TYPES.items()}
    placement = Placement.plain(
        len(axes),
        scale=scale,
        translate=translate,
        units=[length_unit(axis.get("unit")) or "pixel" for axis in axes],
        axis_labels=[roles.get(axis.get("type", ""), axis["name"]) for axis in axes],
    )
    names = tuple(str(channel.get("label") or "") for channel in attributes.get("omero", {}).get("channels", ()))
    levels = [node[dataset["path"]] for dataset in pyramid["datasets"]]
    return Stored(levels, placement, channel_names=names if all(names) else ())


def _attributes(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def describe(
    path: Path,
    axes: str,
    factors: Sequence[Sequence[int]],
    image: Image,
    *,
    name: str,
    classes: Sequence[Mapping[str, Any]] | None = None,
    labels: bool = False,
) -> None:
    """Make the arrays 0, 1, ... at `path`, or in its `LABEL_GROUP`, an OME-Zarr image that lies on `image`.

    `axes` is a selection of "tczyx", and `factors` holds each level's step along z, y and x. Each of `classes` has an
    "id", a "name" and an 8-bit "rgb".
    """
    pyramid = _multiscales(axes, factors, image, name)
    root: dict[str, Any] = {"multiscales": [pyramid]}
    if labels:
        # napari-ome-zarr opens labels only below an image, so the root presents the same arrays as one.
        described: dict[str, Any] = {"version": "0.5", "source": {"image": "../../"}}
        if classes:
            described["colors"] = [{"label-value": one["id"], "rgba": [*one["rgb"], 255]} for one in classes]
            described["properties"] = [{"label-value": one["id"], "name": one["name"]} for one in classes]
        _group(path / LABEL_GROUP, root | {"image-label": described})
        _group((path / LABEL_GROUP).parent, {"labels": [Path(LABEL_GROUP).name]})
        datasets = [dataset | {"path": f"{LABEL_GROUP}/{dataset['path']}"} for dataset in pyramid["datasets"]]
        root = {"multiscales": [pyramid | {"datasets": datasets}]}
    elif classes:
        window = {"min": 0, "max": 1, "start": 0, "end": 1}
        channels = [{"label": one["name"], "color": bytes(one["rgb"]).hex().upper()} for one in classes]
        root["omero"] = {"channels": [channel | {"window": window, "active": True} for channel in channels]}
    _group(path, root)


def _group(path: Path, attributes: dict[str, Any]) -> None:
    zarr.open_group(path, mode="a").attrs["ome"] = {"version": "0.5"} | attributes


def _multiscales(axes: str, factors: Sequence[Sequence[int]], image: Image, name: str) -> dict[str, Any]:
    placement, time = image.placement, image.axes.time
    scale = {"t": 1.0 if time is None else placement.spacing[time]} | dict(zip("zyx", image.spacing, strict=True))
    shift = {"t": 0.0 if time is None else placement.matrix[time, -1]}
    shift |= dict(zip("zyx", corner_of(image), strict=True))
    datasets = []
    for level, steps in enumerate(factors):
        step = dict(zip("zyx", steps, strict=True))
        transformations = [
            {"type": "scale", "scale": [float(scale.get(axis, 1) * step.get(axis, 1)) for axis in axes]},
            {"type": "translation", "translation": [float(shift.get(axis, 0)) for axis in axes]},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": transformations})
    space = {"type": "space"} | ({"unit": _UNIT_NAMES[image.unit]} if image.unit else {})
    described = [{"name": axis} | ({"type": _TYPES[axis]} if axis in _TYPES else space) for axis in axes]
    return {"name": name, "axes": described, "datasets": datasets, "type": "nearest"}
