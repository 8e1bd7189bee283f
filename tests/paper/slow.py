"""Slow and obvious versions of the fast paths."""

import itertools

import numpy as np
from scipy.special import logsumexp

from napari_sslm.codebooks.epitome.em import VARIANCE_FLOOR


def window_at(position, size, side):
    """The index of the window around a flat position of a torus."""
    steps = np.arange(side) - side // 2
    return np.ix_((position // size + steps) % size, (position % size + steps) % size)


def patches_of(planes, side):
    """The (Y * X, side, side, C) patches around the pixels of (C, Y, X), mirrored at the edges."""
    margin = (side // 2, (side - 1) // 2)
    padded = np.pad(np.moveaxis(planes, 0, -1), (margin, margin, (0, 0)), "reflect")
    views = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (0, 1))
    return np.moveaxis(views, 2, -1).reshape(-1, side, side, len(planes))


def codewords(torus, side):
    size, last = torus.shape[-1], np.moveaxis(torus, 0, -1).astype(float)
    return np.stack([last[window_at(position, size, side)] for position in range(size * size)])


def log_densities(patches, means, variances):
    """(patches, positions), from the Gaussian's formula."""
    mean, variance = codewords(means, patches.shape[1]), codewords(variances, patches.shape[1])
    return np.stack(
        [-0.5 * ((p - mean) ** 2 / variance + np.log(2 * np.pi * variance)).sum((1, 2, 3)) for p in patches]
    )


def match_by_product(planes, means, variances, side, dtype=np.float32):
    """Each pixel's best position in the matrix-product form, in blocks that suit the cache."""
    mean, variance = (codewords(torus, side).reshape(torus[0].size, -1) for torus in (means, variances))
    weights = np.c_[mean / variance, -0.5 / variance, -0.5 * (mean**2 / variance + np.log(variance)).sum(1)]
    weights, patches = weights.astype(dtype), patches_of(planes, side).reshape(planes[0].size, -1).astype(dtype)
    blocks = np.array_split(patches, max(1, len(patches) // 512))
    found = [(np.c_[x, x * x, np.ones(len(x), dtype)] @ weights.T).argmax(1) for x in blocks]
    return np.concatenate(found).reshape(planes.shape[1:])


def em_step(patches, means, variances):
    size, side = means.shape[-1], patches.shape[1]
    densities = log_densities(patches, means, variances)
    evidence = logsumexp(densities, 1, keepdims=True)
    sums = np.zeros((3, size, size, len(means)))
    for position, weights in enumerate(np.exp(densities - evidence).T):
        for power in range(3):
            sums[power][window_at(position, size, side)] += np.tensordot(weights, patches.astype(float) ** power, 1)
    first, second = np.moveaxis(sums[1:] / sums[0], -1, 1)
    return first, np.maximum(second - first**2, VARIANCE_FLOOR), evidence.mean() - np.log(size * size)


def pairs_in_regions(codes, regions, size):
    """p(a, b) from (V, n) codes and (n,) region numbers, by listing every ordered pair of different pixels."""
    table = np.zeros((size, size))
    for region in np.unique(regions[regions > 0]):
        pairs = list(itertools.permutations(np.flatnonzero(regions == region), 2))
        for i, j in pairs:
            table[np.ix_(codes[:, i], codes[:, j])] += 1 / len(pairs)
    return table / table.sum()
