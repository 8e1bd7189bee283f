"""The most likely epitome position of every patch of an image.

Patches overlap, so for each shift of the tiled epitome against the image the cost of each pixel is formed once and
summed over boxes. Costs are fixed-point numbers: running sums of those do not drift, so a pixel's code does not depend
on the tile that it is found in.
"""

import numpy as np

from napari_sslm._types import Array
from napari_sslm.image.windows import extent, tiles
from napari_sslm.numerics.kernel import kernel
from napari_sslm.progress import report
from napari_sslm.threads import parallel_map

_TILE = (1, 64, 512)
_MOST_NATS = 4
"""One pixel costs at most this much for each value in a patch, which is more than the rest of a patch can make up."""


def pad(planes: Array, side: int) -> Array:
    """(C, Z, Y, X) mirrored at its edges, so that the patch around pixel (y, x) starts at (y, x)."""
    margin = (side // 2, side - 1 - side // 2)
    return np.pad(planes, ((0, 0), (0, 0), margin, margin), "reflect")


def match(planes: Array, means: Array, variances: Array, side: int, *, origin: tuple[int, ...] = (0, 0, 0)) -> Array:
    """uint16 (Z, Y, X): for each pixel of (C, Z, Y, X), the flat index in the (C, N, N) epitome of its best match.

    `origin` is where the planes start in the whole image, which decides between equal matches.
    """
    padded, size, channels = pad(planes, side), means.shape[-1], len(means)
    ceiling = 0.99 * 2**31 / side**2
    units = ceiling / (_MOST_NATS * side**2 * channels)
    gains = np.sqrt(0.5 * units / variances.astype(float))
    spreads = 0.5 * units * np.log(variances.astype(float)).sum(0, keepdims=True)
    terms = np.concatenate([gains, gains * means, spreads - spreads.min()]).astype(np.float32)
    columns = np.arange(min(_TILE[2], planes.shape[3]) + side + size)
    tiled = np.ascontiguousarray(np.take(terms, columns, 2, mode="wrap").swapaxes(0, 1))
    codes = np.empty(planes.shape[1:], np.uint16)
    windows = tiles(tuple(slice(0, length) for length in codes.shape), _TILE)

    def work(number: int) -> None:
        report("Matching patches to the epitome", number / len(windows))
        (z, y, x), (_, height, width) = windows[number], extent(windows[number])
        part = padded[:, z.start, y.start : y.stop + side - 1, x.start : x.stop + side - 1]
        pixels, shifts = np.ascontiguousarray(part.swapaxes(0, 1), np.float32), np.zeros((height, width), np.int32)
        top, left = origin[1] + y.start, origin[2] + x.start
        _best_shifts(pixels, tiled, top, left, np.float32(ceiling), (0,) * channels, (0,) * side, shifts)
        rows = (shifts // size + np.arange(height)[:, None] + top + side // 2) % size
        codes[z, y, x] = rows * size + (shifts + np.arange(width) + left + side // 2) % size

    parallel_map(work, range(len(windows)))
    return codes


@kernel
def _best_shifts(
    pixels: Array,
    tiled: Array,
    top: int,
    left: int,
    ceiling: np.float32,
    per_channel: tuple[int, ...],
    per_column: tuple[int, ...],
    shifts: Array,
) -> None:
    """The two tuples only lend their lengths, as constants for which the compiler unrolls the innermost loops."""
    channels, side, size = len(per_channel), len(per_column), len(tiled)
    wide, width = pixels.shape[2], shifts.shape[1]
    best = np.full(shifts.shape, 2**31 - 1, np.int32)
    recent, column_sums = np.zeros((side, wide), np.int32), np.zeros(wide, np.int32)
    for shift in range(size * size):
        start = np.uint64((shift + left) % size)
        for y in range(len(pixels)):
            row, slot = (shift // size + top + y) % size, y % side
            for x in range(np.uint64(wide)):
                cost = tiled[row, 2 * channels, start + x]
                for c in range(channels):
                    gap = pixels[y, c, x] * tiled[row, c, start + x] - tiled[row, channels + c, start + x]
                    cost += gap * gap
                fixed = np.int32(min(cost, ceiling))
                column_sums[x] += fixed - recent[slot, x]
                recent[slot, x] = fixed
            if y >= side - 1:
                done = y - side + 1
                for x in range(np.uint64(width)):
                    total = np.int32(0)
                    for step in range(side):
                        total = np.int32(total + column_sums[x + np.uint64(step)])
                    if total < best[done, x]:
                        best[done, x], shifts[done, x] = total, shift
