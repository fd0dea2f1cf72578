import pytest

from tools.benchmarks import _blimp, _height_bench
from tools.benchmarks.height import bench_figures, blimp_figures


def test_a_blimp_that_leaves_the_band_again_has_not_settled():
    assert _blimp.Run([1.0, 0.0, 0.2, 0.0, 0.0], []).settle_s == 1.5


def test_the_blimps_pid_settles():
    assert _blimp.fly(("pid", 1)).settle_s == pytest.approx(9.5, abs=0.5)


@pytest.mark.slow
def test_the_blimp_learns_to_hold_its_height_and_forgets_its_old_self():
    jobs = [(name, seed) for name in ("learner", "all_data") for seed in (101, 102, 103)]
    figures = blimp_figures((job, _blimp.fly(job)) for job in jobs)
    assert figures["settle_s"] <= 10
    assert figures["prediction_ratio"] <= 0.25
    assert figures["worst_height_after_m"] < 0.1


@pytest.mark.slow
def test_prediction_recovers_from_a_payload_only_if_old_samples_are_retired():
    job = "px4", "learned", 101
    figures = bench_figures([(job, _height_bench.fly(job))])
    assert figures["px4_prediction_just_after_mps"] > 3 * figures["px4_prediction_before_mps"]
    assert figures["px4_recovery_ratio"] <= 1.5 < figures["px4_all_data_recovery_ratio"]
    assert figures["px4_learned_share"] > 0.7
    assert figures["limit_breaches"] == 0
