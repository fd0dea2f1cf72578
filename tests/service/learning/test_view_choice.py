import numpy as np
import pytest

from service.learning.view_choice import Particles, Zoom, choose_view
from tests.service.learning.laps import hall_model

ZOOMS = [Zoom((0.5, 0.5), 0.01, 0.05), Zoom((3, 3), 0.06, 0.3)]
CLOUD = np.random.default_rng(0).normal(size=(200, 2))


@pytest.mark.parametrize(("spread_m", "zoom"), [(0.0, 0), (0.05, 0), (0.6, 1)])
def test_without_a_model_it_zooms_in_only_on_a_sure_target(spread_m, zoom):
    view = choose_view([Particles(CLOUD * spread_m + (4, 1))], ZOOMS)
    assert view.zoom == zoom and view.covered.mean() > 0.9
    assert view.center_m == pytest.approx([4, 1], abs=ZOOMS[zoom].size_m[0] / 6)


def test_a_model_draws_the_view_to_where_the_field_is_unknown():
    targets = [Particles(CLOUD * 0.05 + (2.8, 0)), Particles(CLOUD * 0.03 + (-2.5, 0))]
    assert choose_view(targets, ZOOMS).center_m[0] > 2
    assert choose_view(targets, ZOOMS, hall_model()).center_m[0] < -2


def test_with_no_target_no_view_is_worth_anything():
    assert choose_view([], ZOOMS).value == 0
