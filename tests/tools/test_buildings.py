import numpy as np
import pytest
from msgspec.structs import replace

from service.planning.routes import Routes
from service.scenario import Obstacle, Region, Scenario, Start, Target, box_set, check_scenario, load_scenario
from tests.service.test_occupancy import REAL_MAPS
from tools.bench.canvas import Canvas
from tools.bench.hall import Hall
from tools.bench.scenery import _paint, hall_faces
from tools.benchmarks._large_setup import save_as_map
from tools.benchmarks._lawnmower import Lawnmower, Sweep
from tools.benchmarks.large_search import Case, Search, ratio
from tools.sim.buildings import building
from tools.sim.floor_plan import FloorPlan
from tools.sim.mapped import mission_on_map
from tools.sim.world import World


@pytest.mark.parametrize("seed", range(6))
def test_a_building_is_valid_and_all_of_it_can_be_flown(seed):
    scenario = building(seed)
    check_scenario(scenario, "building")
    assert len(FloorPlan(scenario, 0.8).places_m) == len(FloorPlan(scenario, 0.8).part_m(0))
    with pytest.raises(IndexError):  # there is no second part
        FloorPlan(scenario, 0.8).part_m(1)
    assert np.ptp(scenario.target.route + scenario.target.starts, axis=0).prod() > 300
    boxes = box_set(scenario.obstacles)
    assert len(scenario.tags) > 20
    for tag in scenario.tags:  # it hangs on a wall, and faces away from it
        behind = (tag.position - 0.2 * tag.arena_from_tag()[:, 0]).tolist()
        assert boxes.first_hit(tag.position, tag.position) is None
        assert boxes.first_hit(tag.position, behind) is not None


@pytest.mark.parametrize("seed", range(3))
def test_the_lawnmower_sees_the_floor_in_one_round_without_a_crash(seed):
    scenario = building(seed)
    world, mower, places_m = World(scenario, seed), Lawnmower(scenario), FloorPlan(scenario, 0.5).places_m
    seen = np.zeros(len(places_m), bool)
    for _ in range(int(Sweep(scenario).steps * 1.1)):
        assert not world.step(mower.act(world.position)).crashed
        x, y, z = world.position
        seen |= (np.abs(places_m - (x, y)) <= (0.375 * z, 0.5 * z)).all(axis=1)
    assert seen.mean() > 0.9


def test_the_ratio_takes_buildings_as_its_samples():
    def pair(number, ours):
        steps = {"planner": ours, "lawnmower": 100}
        return Case(number, "loop", "known", 1), {k: Search(v, True, False, v, 0) for k, v in steps.items()}

    assert ratio([pair(1, 30), pair(1, 50), pair(2, 60), pair(2, 60)], "lawnmower") == pytest.approx(
        (0.5, 0.1)
    )


def test_the_way_home_keeps_a_narrow_door_in_the_largest_region():
    walls = Obstacle((100, 75.25), (0.1, 150.5, 3)), Obstacle((100, 175.75), (0.1, 48.5, 3))
    scenario = Scenario(Region((0, 0, 0.5), (200, 200, 2.6)), Start((90, 140, 1)), Target(0, 0.2), walls)
    way = Routes(scenario, 0.3).way_home((110, 140, 1))[:, :2].tolist()
    grown = box_set(walls, 0.3)
    assert way[-1] == [90, 140] and all(grown.first_hit(point, point) is None for point in way)


def test_dropping_hidden_faces_changes_no_pixel(tmp_path, monkeypatch):
    save_as_map(replace(building(1, size_m=(12.0, 9.0)), tags=()), tmp_path / "hall.toml")
    faces = hall_faces(Hall(load_scenario(tmp_path / "hall.toml")), _paint(100, 20, 0.01))
    eye, turn = np.array((1.0, 2.0, 1.5, 1.0)), np.array(((160, -180, 0), (120, 0, -180), (1.0, 0, 0)))
    view, sifted, whole = np.column_stack((turn, -turn @ eye[:3])), Canvas(320, 240), Canvas(320, 240)
    sifted.draw(faces, view, eye)
    monkeypatch.setattr("tools.bench.canvas._FIRST_BATCH", 10**6)
    whole.draw(faces, view, eye)
    assert (sifted.image == whole.image).all() and whole.image.std() > 10


@pytest.mark.skipif(not REAL_MAPS.is_dir(), reason="the real maps are not in ../shared/data")
def test_a_mission_on_the_willow_map_heads_along_its_walls():
    scenario = mission_on_map(REAL_MAPS / "willow-2010-02-18-0.10.yaml", 1, "loop")
    check_scenario(scenario, "willow")
    assert -25 < scenario.start.yaw_deg < -20 and len(scenario.tags) > 5
