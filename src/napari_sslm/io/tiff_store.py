"""A tiled TIFF level as a zarr array."""

import weakref
from typing import Any

import zarr
from zarr.abc.store import ByteRequest, RangeByteRequest
from zarr.storage import WrapperStore


class _WholeTiles(WrapperStore[Any]):
    """zarr asks for byte ranges of the tiles that tifffile unpacks, which tifffile only gives whole."""

    async def get(self, key: str, prototype: Any, byte_range: ByteRequest | None = None) -> Any:
        if not isinstance(byte_range, RangeByteRequest):
            return await self._store.get(key, prototype, byte_range)
        whole = await self._store.get(key, prototype)
        return (
            None if whole is None else prototype.buffer.from_bytes(whole.to_bytes()[byte_range.start : byte_range.end])
        )


def open_level(series: Any, level: int) -> Any:
    store = series.aszarr(level=level)
    array = zarr.open_array(_WholeTiles(store), mode="r")
    weakref.finalize(array, store.close)
    return array
