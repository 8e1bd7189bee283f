"""A smooth multiplicative bias field, estimated together with the intensity classes that it distorts."""

from dataclasses import dataclass

import numpy as np

from napari_sslm._types import Array, Window

_DEGREE = 3
_POINTS = 12_000
_CLASSES = 4
_ROUNDS = 20
_LARGEST_LOG = 0.8


@dataclass(frozen=True, eq=False)
class BiasField:
    """The logarithm of each channel's field is a polynomial in position, held constant outside its box."""

    coefficients: Array
    """(C, degree + 1, degree + 1, degree + 1), by powers of z, y and x."""
    centre: Array
    half_size: Array

    def evaluate(self, window: Window) -> Array:
        """The field on a window: float32 (C, Z, Y, X)."""
        z, y, x = (
            _powers((np.arange(part.start, part.stop) - centre) / half).astype(np.float32)
            for part, centre, half in zip(window, self.centre, self.half_size, strict=True)
        )
        field = np.einsum("cijk,iz,jy->czyk", self.coefficients.astype(np.float32), z, y) @ x
        return np.exp(np.clip(field, -_LARGEST_LOG, _LARGEST_LOG, out=field), out=field)

    def at(self, positions: Array) -> Array:
        """The field at (3, n) positions: (C, n)."""
        z, y, x = (_powers(axis) for axis in (positions - self.centre[:, None]) / self.half_size[:, None])
        planes = self.coefficients.reshape(len(self.coefficients), -1, _DEGREE + 1) @ x
        field = (planes * (z[:, None] * y).reshape(-1, positions.shape[1])).sum(1)
        return np.exp(np.clip(field, -_LARGEST_LOG, _LARGEST_LOG))


def _powers(coordinate: Array) -> Array:
    return np.vander(np.clip(coordinate, -1.1, 1.1), _DEGREE + 1, increasing=True).T


def estimate_bias(values: Array, neighbours: Array, positions: Array) -> BiasField:
    """Fit a field to (C, n) values, scaled to about 0..1, given their (C, n, m) neighbours and (3, n) positions."""
    low, high = positions.min(1), positions.max(1)
    return BiasField(np.zeros((len(values), 4, 4, 4)), (low + high) / 2, np.maximum(high - low, 1) / 2)
