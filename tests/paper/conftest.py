import numpy as np
import pytest

import napari_sslm as sslm


@pytest.fixture(scope="session")
def mosaic():
    return sslm.samples.texture_mosaic(160)


@pytest.fixture(scope="session")
def on_epitome(mosaic):
    return sslm.segment(mosaic.image, 5, preset="paper", codebook="epitome", epitome_size=24, patch_size=6)


@pytest.fixture(scope="session")
def stripes():
    """Three upright bands whose grey levels interleave; the outer two come from one source."""
    rng = np.random.default_rng(0)
    bands = np.broadcast_to(1 + np.arange(120) // 40, (48, 120))
    return (2 * rng.integers(0, 6, bands.shape) + (bands == 2)).astype(np.uint8), bands


@pytest.fixture(scope="session")
def of_stripes(stripes):
    return sslm.learn_similarity(stripes[0], sslm.learn_codebook(stripes[0], preset="paper"), window=2)


@pytest.fixture
def all_sparse(monkeypatch):
    """Make even small codebooks keep their tables sparse."""
    for module in ("windows", "learning"):
        monkeypatch.setattr(f"napari_sslm.similarity.{module}.MOST_DENSE_CODES", 0)
