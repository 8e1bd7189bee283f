"""The second learned stage."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from napari_sslm._types import Array
from napari_sslm.codebooks.codebook import Codebook
from napari_sslm.sample import Sample
from napari_sslm.settings import Settings
from napari_sslm.similarity.embedding import embed


@dataclass(frozen=True, eq=False, repr=False)
class Similarity:
    """An SSLM over the codes of one codebook. Make one with `learn_similarity`."""

    codebook: Codebook
    settings: Settings
    counts: Any
    """Symmetric float32 (n_codes, n_codes), a SciPy sparse array if large; it sums to the pixels observed."""
    sample: Sample | None = field(default=None, metadata={"saved": False})
    """What it was learned from, which later stages reuse. It is not saved."""

    def __post_init__(self) -> None:
        if self.counts.shape != (self.codebook.size,) * 2 or not self.counts.sum() > 0 or self.counts.min() < 0:
            raise ValueError(f"the pair counts do not fit {self.codebook}")

    def __repr__(self) -> str:
        return f"Similarity(window={self.settings.window:g} px, {self.codebook})"

    @property
    def joint(self) -> Any:
        """p(a, b), the probability of drawing codes a and b from one region."""
        return self.counts / self.counts.sum()

    @property
    def marginal(self) -> Array:
        """p(a)."""
        degree = np.asarray(self.counts.sum(1), float)
        return degree / degree.sum()

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.counts)

    def embedding(self, dimensions: int = 16) -> Array:
        """An (n_codes, dimensions) vector for each code, the leading directions weighted most."""
        values, vectors = embed(self.counts, dimensions)
        return vectors * values**0.25
