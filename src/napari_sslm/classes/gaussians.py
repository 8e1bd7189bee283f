"""Latent classes refined into Gaussians over the values that codes stand for."""

import numpy as np

from napari_sslm._types import Array

_ROUNDS = 28
_WIDEST = 0.45
"""A class's deviation, as a share of the distance to the nearest other class."""
_LEAST_DEVIATION = 0.012


def refine_gaussians(joint: Array, values: Array) -> tuple[Array, Array]:
    """A few EM rounds from p(code, class), given each code's (n_codes, C) value: the new one and log p(code | class).

    Few rounds correct the borders between classes, which the factorisation blurs; many would let one class spread
    under the others. Beyond the outermost means the likelihoods are held still, so that a wide class does not take
    the far tail of a narrow one.
    """
    marginal = joint.sum(1, keepdims=True)
    joint = marginal * _cores(joint, values) + 1e-6 * joint
    for _ in range(_ROUNDS):
        scores = _log_densities(joint, values, values) + np.log(joint.sum(0) + 1e-12)
        belief = np.exp(scores - scores.max(1, keepdims=True))
        joint = marginal * belief / belief.sum(1, keepdims=True) + 1e-9 * joint
    means = joint.T @ values / joint.sum(0)[:, None]
    margin = 0.15 * np.ptp(means, axis=0) if values.shape[1] > 1 else 0.02
    return joint, _log_densities(
        joint, values, np.clip(values, means.min(0) - margin, means.max(0) + margin)
    ) + 0.2 * np.log(joint.sum(0))


def _cores(joint: Array, values: Array) -> Array:
    """Each code wholly to one class: the nearest, by the middle of the codes which that class mainly explains."""
    weights = joint * (joint / (joint.sum(1, keepdims=True) + 1e-300)) ** 4
    middles = weights.T @ values / weights.sum(0)[:, None]
    return np.eye(len(middles))[((values[:, None] - middles) ** 2).sum(-1).argmin(1)]


def _log_densities(joint: Array, values: Array, at: Array) -> Array:
    weights = (joint / joint.sum(0)).T
    means = weights @ values
    centred = values - means[:, None]
    covariances = (centred * weights[..., None]).swapaxes(1, 2) @ centred
    apart = np.sort(((means[:, None] - means) ** 2).sum(-1), 1)[:, 1]
    widest = np.linalg.eigvalsh(covariances)[:, -1] + 1e-12
    covariances *= np.minimum(_WIDEST**2 * apart / widest, 1)[:, None, None]
    covariances += _LEAST_DEVIATION**2 * np.eye(at.shape[1])
    gaps = at - means[:, None]
    distances = (gaps @ np.linalg.inv(covariances) * gaps).sum(-1)
    return -0.5 * (distances + np.linalg.slogdet(covariances)[1][:, None]).T
