"""Fitting `RegionWeights` to described, labelled images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_sslm._types import Array
from napari_sslm.progress import report
from napari_sslm.regions.describe import MEMORIES, Described
from napari_sslm.regions.graph import Graph, components
from napari_sslm.regions.merging import STAGES, Judge, Scale, merge, run_stage
from napari_sslm.regions.network import Network
from napari_sslm.regions.pairs import expand, find_sites, site_features
from napari_sslm.regions.pitman_yor.prior import Prior
from napari_sslm.regions.settings import RegionSettings
from napari_sslm.regions.truth import Truth
from napari_sslm.regions.weights import RegionWeights

_MOST_ROWS = 800_000
_MOST_PAIRS = 300_000
_MOST_JUDGED = 200
"""Examples on which the threshold and the Pitman-Yor parts are fitted."""
_JITTER = 0.3
"""Noise on the log odds while examples are gathered, so that they include the aftermath of mistakes."""
_OFFSETS = np.linspace(-4, 4, 41)


class Schedule(NamedTuple):
    hidden: tuple[int, ...]
    steps: int
    decay: float


_FRESH = (Schedule((48, 16), 8000, 2e-4), Schedule((48, 16), 8000, 6e-4), Schedule((48, 16), 5000, 3e-3))
_FRESH += (Schedule((24,), 3000, 8e-3),)
_TUNING = Schedule((), 600, 0.02)


class Example(NamedTuple):
    described: Described
    truth: Truth


def learn(examples: Sequence[Example], start: RegionWeights | None, rng: np.random.Generator) -> RegionWeights:
    """Fit everything but the sizes. The weights of `start`, if given, are the prior; else much data is needed."""
    states = [(one.described.graph, one.truth) for one in examples]
    scales = [Scale.of(one.described.graph, one.described.planes.ndim) for one in examples]
    stages: list[Network] = []
    for number in range(len(STAGES)):
        if start:
            network = start.stages[number]
            for _ in range(2):
                network = _tuned(network, _gather(states, scales, number, network.logits, rng), rng)
        else:
            hidden, steps, decay = _FRESH[number]
            rows = _gather(states[::5], scales[::5], number, stages[-1].logits if stages else _by_contrast, rng)
            network = Network.untrained(rows[0], hidden, rng).fitted(*rows, rng, steps=steps // 5, decay=decay)
            network = network.fitted(
                *_gather(states, scales, number, network.logits, rng), rng, steps=steps, decay=decay
            )
        stages.append(network)
        if number + 1 < len(STAGES):
            states = [_advance(*state, scale, number, network) for state, scale in zip(states, scales, strict=True)]
    return _finish(examples[:_MOST_JUDGED], tuple(stages), start, rng)


def _by_contrast(features: Array) -> Array:
    """A first guess: the weaker the lightness and chroma gradients, the likelier."""
    return -features[:, MEMORIES + 1] - features[:, MEMORIES + 4] - 8


def _tuned(network: Network, rows: Sequence[Array], rng: np.random.Generator) -> Network:
    if not rows[2].any():
        return network
    return network.fitted(
        rows[0], rows[1], rows[2], rng, steps=_TUNING.steps, rate=0.002, decay=_TUNING.decay, anchored=True
    )


def _gather(
    states: Sequence[tuple[Graph, Truth]], scales: Sequence[Scale], number: int, judge: Judge, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The features, targets and weights of the pairs that one stage meets when `judge` steers it."""

    def jittered(features: Array) -> Array:
        return judge(features) + _JITTER * rng.standard_normal(len(features), np.float32)

    share = _MOST_ROWS / (8 * sum(len(graph.pairs) for graph, _ in states) + 1)
    rows = []
    for index, ((graph, truth), scale) in enumerate(zip(states, scales, strict=True)):
        for done in run_stage(graph, scale, number, jittered):
            report(f"Gathering examples, stage {number + 1} of {len(STAGES)}", index / len(states))
            kept = rng.random(len(graph.pairs)) < share
            together, area = truth.agreement(graph.pairs[kept])
            rows.append((done.features[kept], together, np.sqrt(area / scale.unit)))
            graph, truth = done.graph, truth.contract(done.groups)
    features, targets, weights = map(np.concatenate, zip(*rows, strict=True))
    return features, targets, weights


def _advance(graph: Graph, truth: Truth, scale: Scale, number: int, network: Network) -> tuple[Graph, Truth]:
    groups = np.arange(len(graph.nodes))
    for done in run_stage(graph, scale, number, network.logits):
        report(f"Merging the examples, stage {number + 1} of {len(STAGES)}")
        graph, groups = done.graph, done.groups[groups]
    return graph, truth.contract(groups)


def _finish(
    examples: Sequence[Example], stages: tuple[Network, ...], start: RegionWeights | None, rng: np.random.Generator
) -> RegionWeights:
    """Choose the threshold that covers the labels best, then fit what the Pitman-Yor model needs."""
    hierarchies, coverings = [], np.zeros(len(_OFFSETS))
    for described, truth in examples:
        graph = described.graph
        hierarchies.append(merge(graph, described.planes.ndim, [stage.logits for stage in stages]))
        cuts = (components(graph.pairs, hierarchies[-1].heights < offset, len(graph.nodes)) for offset in _OFFSETS)
        coverings += [truth.contract(groups).covering() for groups in cuts]
    smoothed = gaussian_filter1d(coverings / len(examples), 1.5, mode="nearest")
    offset = float(_OFFSETS[np.argmax(smoothed - 0.002 * np.abs(_OFFSETS))])

    rows, partitions = [], []
    for (described, truth), hierarchy in zip(examples, hierarchies, strict=True):
        report("Pairing sites", len(rows) / len(examples))
        sites = find_sites(described, hierarchy, offset, RegionSettings.n_sites)
        truth = truth.contract(sites.groups)
        pairs = rng.integers(sites.count, size=(min(_MOST_PAIRS // len(examples), 30_000), 2), dtype=np.int32)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        together, area = truth.agreement(pairs)
        rows.append((site_features(sites, pairs), together, (area > 0).astype(float)))
        partitions += [np.unique(owner[owner >= 0], return_counts=True)[1] for owner in truth.majorities()]
    features, targets, weights = map(np.concatenate, zip(*rows, strict=True))

    def regression(columns: Array, prior: Network | None) -> Network:
        if prior:
            return _tuned(prior, (columns, targets, weights), rng)
        return Network.untrained(columns, (), rng).fitted(columns, targets, weights, rng, steps=3000, decay=1e-3)

    everything = regression(expand(features), start.pairs if start else None)
    distance = regression(expand(features[:, :1]), start.distance if start else None)
    return RegionWeights(stages, offset, everything, distance, Prior.fit(partitions))
