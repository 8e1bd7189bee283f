"""Classes from brush strokes, quickly enough to follow the brush."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_sslm._types import Seed
from napari_sslm.adapted import Adapted
from napari_sslm.classes.decoder import Decoder, Term
from napari_sslm.image import Image, as_image, as_label_map
from napari_sslm.model import Class, Model
from napari_sslm.result import Result
from napari_sslm.stages import codebook_and_sample, similarity_of


class Painter:
    """Holds what does not depend on the strokes. Making one is the slow part; `adapt` and `segment` are quick."""

    def __init__(self, image: Any, *, model: Model | None = None, preset: str = "auto", rng: Seed = 0, **settings: Any):
        self.image, self.model = as_image(image), model
        codebook, self._sample = codebook_and_sample([self.image], settings, "tissue", rng)
        self._similarity = similarity_of(codebook, self._sample, codebook.settings, rng)

    @staticmethod
    def painted_ids(scribbles: Any, image: Image) -> Any:
        ids = np.unique(as_label_map(scribbles, image, "scribbles"))
        return ids[ids > 0]

    def adapt(self, scribbles: Any) -> Adapted:
        """Learn from the strokes; then any window can be decoded, such as the visible slice."""
        strokes, ids = as_label_map(scribbles, self.image, "scribbles").copy(), self.painted_ids(scribbles, self.image)
        if len(ids) < 2:
            raise ValueError("only one class is painted; paint at least two, or correct an existing result")
        counts = (
            sum(
                codes.count(
                    np.searchsorted(np.r_[0, ids], strokes[(p.time, *p.window)]).astype(np.uint8), len(ids) + 1, 0
                )
                for p, codes in zip(self._sample.places, self._sample.codes, strict=True)
            )[:, 1:]
            + 0.5
        )
        term = Term(np.log(counts / counts.sum(0)), 3 * self.image.finest)
        classes = tuple(Class.plain(one, column) for column, one in enumerate(ids))
        similarity = replace(self._similarity, sample=None)
        model = Model(
            similarity, similarity.settings, Decoder((term,), np.zeros(len(ids))), classes, counts / counts.sum()
        )
        return Adapted(model, self._sample.prepared[0], strokes, self._sample.whole(0))

    def segment(self, scribbles: Any) -> Result:
        return self.adapt(scribbles).segment()
