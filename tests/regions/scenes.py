"""Images with planted regions."""

import numpy as np
from scipy.spatial import KDTree


def cells(shape, count, rng):
    """Voronoi cells numbered from 1, and their seeds."""
    seeds = rng.random((count, len(shape))) * shape
    return KDTree(seeds).query(np.indices(shape).reshape(len(shape), -1).T)[1].reshape(shape) + 1, seeds


def mosaic(shape=(96, 96), channels=1, seed=0, noise=0.04):
    """Four noisy cells of clearly different values, channels last; and the cells."""
    rng = np.random.default_rng(seed)
    truth = cells(shape, 4, rng)[0]
    tones = np.stack([rng.permutation(np.linspace(0.1, 0.9, 4)) for _ in range(channels)], 1)
    image = tones[truth - 1] + noise * rng.normal(size=(*shape, channels))
    return image if channels > 1 else image[..., 0], truth


def nested(seed, side=128, count=24):
    """An RGB image of cells whose colours fall into four families; the cells; and the families."""
    rng = np.random.default_rng(seed)
    fine, seeds = cells((side, side), count, rng)
    family = (seeds > side / 2) @ [2, 1]
    colours = np.array([[0.8, 0.2, 0.2], [0.2, 0.8, 0.2], [0.2, 0.2, 0.8], [0.7, 0.7, 0.2]])[family]
    colours += rng.uniform(-0.18, 0.18, colours.shape)
    return colours[fine - 1] + 0.03 * rng.normal(size=(side, side, 3)), fine, family[fine - 1] + 1
