"""Bringing an image's values to the scale on which a codebook was learned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_sslm._types import Array
from napari_sslm.adapt.bias import BiasField, estimate_bias
from napari_sslm.adapt.survey import Survey
from napari_sslm.image import Frame

_PERCENTILES = (0.5, 99.5)
_WHITES = np.array([1, 255, 4095, 65535])


@dataclass(frozen=True, eq=False)
class Levels:
    """The robust range and the pixel-to-pixel variation of each channel, all (C,)."""

    low: Array
    span: Array
    grain: Array

    def __post_init__(self) -> None:
        if self.low.ndim != 1 or not self.low.shape == self.span.shape == self.grain.shape or self.span.min() <= 0:
            raise ValueError("the intensity ranges do not fit together")

    @classmethod
    def of(cls, survey: Survey) -> Self:
        values = survey.values.astype(float)
        low, high = np.percentile(values, _PERCENTILES, axis=1)
        span = np.where(high > low, high - low, np.ptp(values, axis=1))
        steps = np.abs(survey.neighbours[..., -1] - values)
        grain = np.minimum(steps, np.percentile(steps, 75, axis=1, keepdims=True)).mean(1)
        return cls(low, np.where(span > 0, span, 1), grain)

    @classmethod
    def typical(cls, several: list[Self]) -> Self:
        """The levels of the image whose range is the median one."""
        return sorted(several, key=lambda levels: float(levels.span.sum()))[len(several) // 2]

    @property
    def white(self) -> float:
        """The top of the smallest common container that holds the range: 1, or 8, 12 or 16 bits."""
        return float(_WHITES[np.searchsorted(_WHITES[:-1] * 1.5, (self.low + self.span).max())])


@dataclass(frozen=True, eq=False)
class Correction:
    """What is done to one image's values: ``(value - low) / span / bias``."""

    low: Array
    span: Array
    bias: BiasField | None = None

    def apply(self, frame: Frame) -> Frame:
        """Correct a frame in place, and return it."""
        values = frame.values
        values -= self.low.astype(np.float32)[:, None, None, None]
        values /= self.span.astype(np.float32)[:, None, None, None]
        if self.bias is not None:
            values /= self.bias.evaluate(frame.window)
        return frame


def correction_for(survey: Survey, reference: Levels, *, intensities: str, bias_field: bool) -> Correction:
    """The correction that makes a surveyed image comparable with those behind `reference`."""
    own = Levels.of(survey)
    gain = own.white / reference.white
    kept = Correction(reference.low * gain, reference.span * gain)
    if intensities == "keep":
        correction = kept if survey.image.rgb else Correction(reference.low, reference.span)
    elif intensities == "auto" and _same_scale(own, reference, 1, survey.image.rgb):
        correction = Correction(reference.low, reference.span)
    elif intensities == "auto" and survey.image.rgb and _same_scale(own, reference, gain, rgb=True):
        correction = kept
    else:
        correction = Correction(own.low, own.span)
    if not bias_field:
        return correction
    low, span = correction.low[:, None], correction.span[:, None]
    values = (survey.values - low) / span
    bias = estimate_bias(values, (survey.neighbours - low[..., None]) / span[..., None], survey.positions)
    if intensities == "match":  # the top of the range is only known once the field is out
        top = np.percentile(values / bias.at(survey.positions), _PERCENTILES[1], axis=1)
        correction = replace(correction, span=correction.span * np.where(top > 0, top, 1))
    return replace(correction, bias=bias)


def _same_scale(own: Levels, reference: Levels, gain: float, rgb: bool) -> bool:
    """Whether another range comes from other content (an empty field, one tissue only) rather than another scale.

    A camera's colours are taken as they are. Otherwise the noise tells: a change of scale changes it along with the
    range, and a change of content does not.
    """
    ratio = own.span / (reference.span * gain)
    start = (own.low / gain - reference.low) / reference.span
    if rgb:
        return bool(0.4 < (own.low + own.span).max() / gain / (reference.low + reference.span).max() < 2.5)
    grain = (own.grain / gain + 1e-3 * reference.span) / (reference.grain + 1e-3 * reference.span)
    shares_levels = (start < 1) & (start + ratio > 0)
    return bool((shares_levels & (2 * np.abs(np.log(grain)) < np.abs(np.log(ratio)))).all())
