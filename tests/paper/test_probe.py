import numpy as np
import pytest

import napari_sslm as sslm


@pytest.mark.parametrize("spread", [0, 12])
def test_the_probe_shows_the_likelihood_ratio_as_a_probability(stripes, of_stripes, spread):
    codes, (y, x) = of_stripes.codebook.encode(stripes[0])[0], np.ogrid[:48, :120]
    ratio = sslm.codebook_affinity(of_stripes, form="ratio")[codes[9, 21], codes]
    if spread:
        ratio = ratio * np.exp(-((y - 9) ** 2 + (x - 21) ** 2) / (2 * spread**2))
    found = sslm.Probe(of_stripes, stripes[0]).at((9.2, 20.8), spread=spread)
    np.testing.assert_allclose(found, ratio / (1 + ratio), atol=1e-5)


def test_pooling_tells_textures_apart(mosaic, on_epitome):
    inside = mosaic.truth == mosaic.truth[20, 20]
    single, pooled = (sslm.Probe(on_epitome.similarity, mosaic.image, pooling=one).at((20, 20)) for one in (0, 4))
    assert np.mean((pooled > 0.5) == inside) > max(0.95, np.mean((single > 0.5) == inside))


def test_axes_spacing_and_mask(stripes):
    volume = np.stack([stripes[0]] * 3)
    series, mask = np.stack([volume, volume[:, :, ::-1]], 1), np.ones((3, 2, 48, 120), bool)
    mask[..., 100:] = False
    options = {"time_axis": 1, "spacing": (5, 1, 1), "mask": mask}
    probe = sslm.Probe(sslm.segment(series, 2, preset="paper", **options).similarity, series, **options)
    plain, near = (probe.at((0, 1, 4, 60), spread=spread) for spread in (0, 5))
    np.testing.assert_array_equal(plain > 0.5, (stripes[1] == 2) & mask)
    odds = [one[1, 1, 4, 60] / (1 - one[1, 1, 4, 60]) for one in (plain, near)]
    assert odds[1] / odds[0] == pytest.approx(np.exp(-0.5), rel=1e-4)
    assert not plain[~mask].any()
    assert not probe.at((0, 0, 0, 110)).any()


@pytest.mark.parametrize("point", [(48, 0), (0, -1), (1, 2, 3), (np.nan, 0)])
def test_a_point_outside_the_image_is_refused(stripes, of_stripes, point):
    with pytest.raises(ValueError, match=r"not in an image of shape \(48, 120\)"):
        sslm.Probe(of_stripes, stripes[0]).at(point)
