import math

import numpy as np
import pytest
from scipy import sparse

from service.team.sparse_posterior import fit
from service.team.spats import MOST_CELLS, MOST_RESULTS, Looks, Spats


def squares(shape, side):
    masks = np.zeros((shape[0] - side + 1, shape[1] - side + 1, *shape))
    for row, column in np.ndindex(masks.shape[:2]):
        masks[row, column, row : row + side, column : column + side] = 1 / side
    return masks.reshape(-1, math.prod(shape))


def agent(seed=0, team_size=1, cells=12, sigma=1.0):
    return Spats(Looks(np.eye(cells)), sigma, team_size, np.random.default_rng(seed))


def textbook_fit(weights, readings, scales, rounds):
    length = weights.shape[1] // len(scales)
    within = np.eye(length)
    for _ in range(rounds + 1):
        covariance = np.linalg.inv(np.linalg.inv(np.kron(np.diag(scales), within)) + weights.T @ weights)
        mean = covariance @ weights.T @ readings
        kept = mean.clip(0) if length == 1 else mean
        moments = covariance + np.outer(kept, kept)
        blocks = np.array([moments[i : i + length, i : i + length] for i in range(0, len(mean), length)])
        scales = np.linalg.solve(within, blocks).trace(axis1=1, axis2=2) / length
        within = (blocks / scales[:, None, None]).mean(axis=0)
    return mean, covariance


@pytest.mark.parametrize(("cells", "count", "length"), [(12, 7, 1), (12, 7, 4), (12, 20, 12), (240, 130, 2)])
def test_the_fit_is_that_of_em_written_over_all_cells(cells, count, length):
    rng = np.random.default_rng(1)
    weights = rng.uniform(size=(count, cells)) * (rng.random((count, cells)) < 4 / cells)
    readings, scales = rng.normal(2, 4, count), rng.uniform(size=cells // length)
    mean, covariance = textbook_fit(weights, readings, scales, 4)
    posterior = fit(weights, readings, scales, 4)
    np.testing.assert_allclose(posterior.mean, mean, atol=1e-7)
    np.testing.assert_allclose(posterior.covariance(), covariance, atol=1e-7)


def test_draws_have_the_posteriors_mean_and_covariance():
    rng = np.random.default_rng(2)
    posterior = fit(rng.uniform(size=(4, 6)), rng.normal(3, 2, 4), np.ones(2), 3)
    draws = np.array([posterior.draw(rng) for _ in range(4000)]) - posterior.mean
    whitened = np.linalg.solve(np.linalg.cholesky(posterior.covariance()), draws.T)
    np.testing.assert_allclose(whitened @ whitened.T / len(draws), np.eye(6), atol=0.08)


@pytest.mark.parametrize("shape", [None, (5, 7)])
def test_a_looks_gain_is_the_fall_in_error_that_a_kalman_update_gives(shape):
    rng = np.random.default_rng(3)
    weights = np.vstack([squares((5, 7), 4), squares((5, 7), 3), rng.uniform(size=35)])
    root, error = rng.normal(size=(35, 35)), rng.normal(size=35)
    covariance, expected = root @ root.T, []
    for look in weights:
        gain = covariance @ look / (look @ covariance @ look + 1)
        afters = [error + gain * (noise - look @ error) for noise in (-1, 1)]  # exact for a quadratic
        expected.append(error @ error - np.mean([after @ after for after in afters]))
    gains = Looks(sparse.csr_array(weights), shape).gains(covariance, error)
    np.testing.assert_allclose(gains, expected, atol=1e-3)


@pytest.mark.parametrize("sigma", [0.001, 1.0])
def test_it_finds_targets_in_fewer_looks_than_there_are_cells_in_any_unit(sigma):
    shape, rng = (7, 11), np.random.default_rng(4)
    weights = np.vstack([squares(shape, side) for side in (1, 2, 3, 4)])
    searcher, truth = Spats(Looks(weights, shape), sigma, 1, rng), np.zeros(77)
    truth[[5, 60]] = 20 * sigma
    for number in range(45):
        look, block_length, _ = searcher.choose()
        searcher.add(number, look, rng.normal(weights[look] @ truth, sigma), block_length)
    np.testing.assert_allclose(searcher.estimate(), truth, atol=4 * sigma)


def test_a_result_counts_once_and_an_impossible_one_never():
    searcher = agent()
    assert searcher.add(("mate", 1), 3, 9.0)
    before = searcher.estimate()
    refused = [(("mate", 1), 4, 9.0), (2, 12, 1.0), (3, -1, 1.0), (4, 0, math.nan), (5, 0, 1e9), (6, 0, 1, 0)]
    assert not any(searcher.add(*result) for result in refused)
    np.testing.assert_array_equal(searcher.estimate(), before)


def test_aged_evidence_yields_to_new_evidence():
    searcher = agent()
    searcher.add(1, 3, 20.0)
    searcher.age(0.01)
    searcher.add(2, 3, 0.0)
    assert searcher.estimate()[3] < 0.3


def test_the_first_result_is_dropped_past_the_limit():
    searcher = agent()
    searcher.add("first", 3, 20.0)
    for number in range(MOST_RESULTS):
        assert number < MOST_RESULTS - 1 or searcher.estimate()[3] > 19
        searcher.add(number, 0, 0.0)
    assert searcher.estimate()[3] == 0


def test_blocks_shrink_to_a_members_share_and_then_by_halves_that_divide_the_grid():
    searcher, lengths = agent(team_size=5, cells=36), []
    for number in range(5):
        look, length, _ = searcher.choose()
        searcher.add(number, look, 0.0, length)
        lengths.append(length)
    assert lengths == [36, 6, 3, 1, 1]


def test_agents_spread_out_by_their_seeds_and_prefer_cheap_looks():
    costs = np.array([1.0] * 4 + [1000.0] * 4 + [math.inf] * 4)
    assert len({agent(seed).choose().look for seed in range(30)}) > 8
    assert {agent(seed).choose(costs).look for seed in range(30)} == {0, 1, 2, 3}


@pytest.mark.parametrize("costs", [[1.0], [0.0] * 12, [math.nan] * 12, [math.inf] * 12])
def test_unusable_costs_are_refused(costs):
    with pytest.raises(ValueError, match="positive cost"):
        agent().choose(costs)


def test_too_fine_a_grid_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="use larger cells"):
        Looks(np.ones((1, MOST_CELLS + 1)))
