import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from regions.scenes import mosaic, nested
from scipy.special import betaln, ndtr, ndtri
from scipy.stats import spearmanr
from skimage.io import imsave

from napari_sslm import as_image, metrics, segment_regions
from napari_sslm.regions.appearance import CODES
from napari_sslm.regions.neighbours import Library, spearman
from napari_sslm.regions.pitman_yor.covariance import full_covariance, low_rank
from napari_sslm.regions.pitman_yor.ep import fit_layer
from napari_sslm.regions.pitman_yor.posterior import Posterior
from napari_sslm.regions.pitman_yor.prior import Prior
from napari_sslm.regions.pitman_yor.search import Search


def chain_factors(count, length, rank):
    return low_rank(np.exp(-((np.subtract.outer(*[np.arange(count)] * 2) / length) ** 2)), rank)


@pytest.mark.parametrize("signs", [[1] * 5 + [-1] * 7, [1] * 12, [-1, -1, 0, 0, 1, 1, 1, 1, 0, -1, -1, -1]])
@pytest.mark.parametrize(("tie", "error"), [(0.6, 0.04), (0.95, 0.16)], ids=["soft", "nearly-deterministic"])
def test_expectation_propagation_agrees_with_monte_carlo(signs, tie, error):
    rng, signs, factors = np.random.default_rng(0), np.array(signs), tie * chain_factors(12, 4, 4)
    gaps = rng.normal(-0.3, 0.8, (300_000, 1)) - rng.normal(size=(300_000, 4)) @ factors.T
    covered = ndtr(gaps / np.sqrt(1 - (factors**2).sum(1)))
    terms = np.where(signs == 0, 1, np.where(signs > 0, covered, 1 - covered))
    layer = fit_layer(factors, signs, (-0.3, 0.64))
    assert layer.log_evidence == pytest.approx(np.log(terms.prod(1).mean()), abs=error)
    for site in (2, 5, 8):
        others = np.delete(terms, site, 1).prod(1)
        assert ndtr(layer.margins[site]) == pytest.approx(np.average(covered[:, site], weights=others), abs=0.03)


def test_without_covariance_a_layer_is_a_beta_binomial():
    signs = np.where(np.arange(400) < 150, 1, -1)
    layer = fit_layer(np.zeros((400, 0)), signs, Prior(0.0, 1.0).threshold(0))
    assert layer.log_evidence == pytest.approx(betaln(151, 251), abs=0.05)


def test_a_warm_start_reaches_the_same_evidence_at_full_size():
    factors, sites = chain_factors(500, 40, 30), np.arange(500)
    before, after = (np.where((sites > 100) & (sites < end), 1, -1) for end in (200, 320))
    warm = fit_layer(factors, after, (0, 1), fit_layer(factors, before, (0, 1)))
    assert warm.log_evidence == pytest.approx(fit_layer(factors, after, (0, 1)).log_evidence, abs=0.05)


@pytest.mark.parametrize("prior", [Prior(0.15, 1.0), Prior(0.0, 8.0), Prior(0.4, 2.0)])
@pytest.mark.parametrize("rho", [-0.6, 0.3, 0.9])
def test_probability_of_sharing_a_layer_agrees_with_simulation(prior, rho):
    rng, waiting, together = np.random.default_rng(0), 40_000, 0
    for k in range(1, 3000):
        threshold = ndtri(rng.beta(1 - prior.discount, prior.concentration + k * prior.discount, waiting))
        first, other = rng.normal(size=(2, waiting))
        a, b = first < threshold, rho * first + np.sqrt(1 - rho**2) * other < threshold
        together, waiting = together + (a & b).sum(), (~a & ~b).sum()
        if not waiting:
            break
    assert prior.probability(np.array(rho)) == pytest.approx(together / 40_000, abs=0.01)
    assert prior.correlation(prior.probability(np.array(rho))) == pytest.approx(rho)


@pytest.mark.parametrize(("a", "b"), [(0.6, 3.0), (0.15, 1.0), (0.0, 0.2)])
def test_probability_has_its_closed_forms(a, b):
    assert Prior(a, b).probability(np.array([0.0, 1.0])) == pytest.approx([(1 - a) / (1 + b), 1], abs=1e-3)


def test_maximum_likelihood_recovers_a_simulated_prior():
    rng, partitions = np.random.default_rng(0), []
    for _ in range(80):
        shares = rng.beta(0.7, 2 + 0.3 * np.arange(1, 3000))
        sizes = rng.multinomial(400, np.r_[shares, 1] * np.r_[1, np.cumprod(1 - shares)])
        partitions.append(sizes[sizes > 0])
    fitted = Prior.fit(partitions)
    assert fitted.discount == pytest.approx(0.3, abs=0.04)
    assert fitted.concentration == pytest.approx(2, abs=0.5)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 40))
def test_any_symmetric_matrix_becomes_a_valid_covariance(seed, count, rank):
    matrix = np.random.default_rng(seed).uniform(-0.5, 0.5, (count, count))
    matrix += matrix.T
    np.fill_diagonal(matrix, 1)
    assert np.linalg.eigvalsh(full_covariance(low_rank(matrix, rank))).min() > 0.01


def test_the_search_raises_the_posterior_and_overrules_a_wrong_hierarchy():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [30, 20, 10])
    tastes = rng.dirichlet(np.full(CODES, 0.3), (3, 2))
    counts = rng.multinomial(100, tastes[truth]).reshape(60, -1).astype(np.float32)
    posterior = Posterior(counts, 0.9 * chain_factors(60, 10, 10), Prior(0.15, 1.0), 0.01)
    pairs = np.column_stack([np.arange(59), np.arange(1, 60)]).astype(np.int32)
    found = Search(posterior, pairs, rng.normal(size=59), rng).run(200)
    score, depths = found.visited[0]
    assert metrics.covering(depths, truth + 1) == 1
    assert len(found.trace) > 1
    assert (np.diff(found.trace) > 0).all()
    assert score == found.trace[-1] == pytest.approx(posterior.evaluate(depths).score, abs=0.1)


def test_the_result_is_the_best_of_distinct_alternatives():
    found = segment_regions(nested(0)[0], method="pitman-yor", n_sites=150)
    scores = [one.log_posterior for one in found.alternatives]
    assert len(scores) == found.settings.n_alternatives
    assert scores == sorted(scores, reverse=True)
    assert scores[0] == found.trace[-1] > found.trace[0]
    assert np.array_equal(found.labels, found.alternatives[0].labels)
    assert all(metrics.rand_index(one.labels, found.labels) < 1 for one in found.alternatives[1:])
    assert np.linalg.eigvalsh(found.covariance).min() > 0


@pytest.mark.parametrize("covariance", ["learned", "distance", "sslm", "none"])
def test_each_covariance_finds_plain_regions(covariance):
    image, truth = mosaic(channels=3)
    found = segment_regions(image, method="pitman-yor", covariance=covariance, n_moves=30)
    assert metrics.covering(found.labels, truth) > 0.9
    assert np.array_equal(found.covariance, np.eye(len(found.covariance))) == (covariance == "none")


def test_spearman_matches_scipy_and_guards_constant_rows():
    scores = np.random.default_rng(0).integers(0, 6, (5, 12)).astype(float)
    np.testing.assert_allclose(spearman(scores), spearmanr(scores, axis=1).statistic)
    scores[0] = 1
    assert spearman(scores)[0].tolist() == [1, 0, 0, 0, 0]


def aligned(truth, seed):
    rng = np.random.default_rng(seed)
    return (rng.uniform(40, 215, (5, 3))[truth] + rng.normal(0, 10, (*truth.shape, 3))).clip(0, 255).astype(np.uint8)


def test_aligned_neighbours_tie_the_sites_of_a_region(tmp_path):
    truth = mosaic()[1]
    for seed in range(13):
        imsave(tmp_path / f"{seed}.png", aligned(truth, seed))
    options = {"method": "pitman-yor", "covariance": "neighbours", "neighbours": tmp_path, "n_moves": 20}
    found = segment_regions(aligned(truth, 0), **options)
    assert metrics.covering(found.labels, truth) > 0.85
    assert np.median(np.diagonal(found.covariance, 1)) > np.median(found.covariance) + 0.2


def test_the_descriptor_ranks_a_like_image_first_and_skips_the_query():
    image = mosaic(seed=0)[0]
    others = [image, *(mosaic(seed=seed)[0] for seed in range(1, 6)), 3 * mosaic(seed=0, noise=0.05)[0]]
    query = as_image(image)
    nearest = Library(others, query).nearest(query.read(), 40, rgb=False)
    assert len(nearest) == 6
    assert np.array_equal(nearest[0]().data[0, 0, 0], others[-1])


def test_too_few_neighbours_are_refused(tmp_path):
    truth = mosaic()[1]
    for seed in range(1, 7):
        imsave(tmp_path / f"{seed}.png", aligned(truth, seed)[..., 0] if seed > 3 else aligned(truth, seed))
    with pytest.raises(ValueError, match=r"hold 3 other .* at least 5"):
        segment_regions(aligned(truth, 0), method="pitman-yor", covariance="neighbours", neighbours=tmp_path)
    with pytest.raises(ValueError, match="folder or list"):
        segment_regions(aligned(truth, 0), method="pitman-yor", covariance="neighbours")
