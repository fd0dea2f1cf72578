import pytest

from tools.benchmarks import localisation, vision
from tools.benchmarks._missions import Mission
from tools.benchmarks.localisation import Flown


def test_the_figures_weigh_flights_by_their_length_and_show_an_inflated_covariance():
    aided = [Flown(300, 1e-4, 9e-4, 1.0, 10, 0, 0.2), Flown(100, 1e-4, 9e-4, 0.6, 10, 0, 0.2)]
    unaided = [Flown(100, 0.04, 0.04, 1.0, 10, drift, 0.2) for drift in (1.0, 3.0)]
    figures = localisation.figures(aided, unaided)
    assert figures["inside_3_sigma"] == pytest.approx(0.9)
    assert figures["sigma_over_error"] == pytest.approx(3)
    assert (figures["drift_percent"], figures["worst_drift_percent"]) == (2, 3)


@pytest.mark.slow
def test_a_mission_without_landmarks_drifts_little_and_knows_it():
    flown = localisation.measure(Mission(1, landmarks=False))
    assert flown.distance_m > 8
    assert 0 < flown.drift_percent < 2
    assert flown.inside > 0.97


@pytest.mark.slow
def test_the_daemons_vision_finds_the_tags_that_the_plain_pipeline_does():
    for camera in vision.measure(Mission(1)):
        assert camera.plain_tags > 20
        assert camera.missed_tags <= 0.03 * camera.plain_tags
