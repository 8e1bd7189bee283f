"""The fitter for texture."""

import numpy as np

from napari_sslm.classes.fit import Fit
from napari_sslm.classes.latent import fit_latent
from napari_sslm.settings import Settings
from napari_sslm.similarity.similarity import Similarity


def fit_clusters(similarity: Similarity, count: int | None, settings: Settings, rng: np.random.Generator) -> Fit:
    return fit_latent(similarity, count, settings, rng)
