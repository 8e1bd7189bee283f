"""The fitter built on the factorisation."""

import numpy as np

from napari_sslm.classes.decoder import Decoder, Smoothing, Term
from napari_sslm.classes.factorise import factorise
from napari_sslm.classes.fit import Fit
from napari_sslm.settings import Settings
from napari_sslm.similarity.similarity import Similarity


def fit_latent(similarity: Similarity, count: int | None, settings: Settings, rng: np.random.Generator) -> Fit:
    joint = factorise(similarity.joint.astype(float), count or 3, rng)
    finest = similarity.codebook.pixel_size.finest
    table = np.log(joint / joint.sum(0) + 1e-9).astype(np.float32)
    smoothing = (Smoothing(0.6 * settings.smoothing, 3),) if settings.smoothing else ()
    evidence = None if count else np.array([[2, 0.1], [3, 1], [4, 0.2]])
    return Fit(Decoder((Term(table, settings.pooling * finest),), np.log(joint.sum(0)), smoothing), joint, evidence)
