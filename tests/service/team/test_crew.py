"""The control loop's share of a team, with the mission stood in for."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from firmware_bridge.values import VehicleStatus
from service.config import load_setup
from service.control.fence import Fence
from service.errors import BadInputError
from service.eye import Glance
from service.learning.motion_model import load_model
from service.perception.down import DownResult
from service.perception.estimate import Sighting
from service.runtime.learner import Learner
from service.scenario import Obstacle, load_scenario
from service.study.notes import Notes
from service.supervision.phase import Phase
from service.team.crew import Crew
from service.team.crew_album import Album
from service.team.crew_claims import Claims
from service.team.crew_student import TeamNotes, TeamStudent
from service.team.crew_values import Errand, Found
from service.team.messages import MAX_PICTURE_BYTES, SharedTrack, decode_item, encode
from tests.service.builders import estimate
from tests.waiting import eventually
from tools.bench.installation import install
from tools.bench.team_trial import TeamTrial, side_by_side
from tools.bench.trial import Trial

HALL = load_scenario("small-loop")
TEAM = TeamTrial(Trial(HALL, 1), side_by_side(HALL, 2))
DISARMED, ARMED = (VehicleStatus(firmware="PX4", armed=each) for each in (False, True))
WAITING = SimpleNamespace(phase=Phase.WAIT, in_control=False, sortie=None)
NO_ERRAND = Errand("searching", (0.0, 0.0, 1.0), (), (), False)


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    return [load_setup(install(trial, tmp_path_factory.mktemp("drone"))) for trial in TEAM.members()]


def flying(phase, landing=None, way_m=None):
    sortie = SimpleNamespace(landing=landing, way_home_m=way_m, hunting=phase in (Phase.SEARCH, Phase.HOLD))
    return SimpleNamespace(phase=phase, in_control=phase is not Phase.LET_GO, sortie=sortie)


def confer(crews, times_s):
    fence = Fence.closed(HALL.region, 1.0)
    for now_s in times_s:
        for crew in crews:
            for packet in crew.update(now_s, DISARMED, None, WAITING, fence)[1]:
                for other in crews:
                    other.hear(packet, now_s)


def test_each_member_starts_where_the_team_file_says(setups):
    assert [each.scenario.start.position for each in setups] == [each.start for each in TEAM.roster.members]


def test_a_name_that_is_not_in_the_team_file_is_refused(tmp_path):
    path = install(TEAM.members()[0], tmp_path)
    path.write_text(path.read_text().replace("drone-1", "alpha"))
    with pytest.raises(BadInputError, match=r"team\.name is 'alpha'; it must be one of drone-1, drone-2"):
        load_setup(path)


def test_unsure_starts_must_be_further_apart(tmp_path):
    unsure = structs.replace(HALL, start=structs.replace(HALL.start, sigma_m=0.45))
    with pytest.raises(BadInputError, match="further from the start of drone-1"):
        load_setup(install(replace(TEAM, trial=Trial(unsure, 1)).members()[0], tmp_path))


def test_it_says_who_is_awaited_until_they_answer(setups):
    crews = [Crew(setup, 7, 0.0) for setup in setups]
    confer(crews[:1], range(3))
    assert crews[0].standing.not_ready.startswith("waiting for drone-2")
    assert crews[0].status(3).cells == 0
    confer(crews, range(3, 9))
    assert [each.standing.not_ready for each in crews] == [None, None]
    assert crews[1].status(9).lease_left_s == pytest.approx(118, abs=2)


def test_it_says_why_a_teammate_is_refused(setups):
    moved = structs.replace(setups[1].scenario, obstacles=(Obstacle((0, 0), (1, 1, 1)),))
    crews = [Crew(setups[0], 7, 0.0), Crew(replace(setups[1], scenario=moved), 7, 0.0)]
    confer(crews, range(6))
    assert crews[0].standing.not_ready.startswith("drone-2 is refused: its map differs")


def test_a_find_reaches_a_late_teammate_and_a_finished_search_is_not_joined(setups):
    crews, found = (
        [Crew(setup, 7, 0.0) for setup in setups],
        Found("drone-1", 0, (1.0, 2.0), 0.05, 0.99, b"jpeg"),
    )
    crews[0].obey(structs.replace(NO_ERRAND, finds=(found,)), 0.0)
    confer(crews[:1], range(5))
    confer(crews, range(5, 12))
    assert crews[1].status(12).finds == (found,)
    crews[0].obey(structs.replace(NO_ERRAND, finds=(found,)), 11.5)
    crews[1].begin_flight(15.0)
    confer(crews, range(16, 20))
    assert crews[1].status(20).finds == ()


def test_a_drone_with_a_lease_does_not_arm_while_it_hears_a_refused_teammate(setups):
    crews = [Crew(setup, 7, 0.0) for setup in setups]
    confer(crews, range(9))
    crews[1] = Crew(replace(setups[1], team=structs.replace(TEAM.roster, lease_s=600.0)), 8, 9.0)
    confer(crews, range(9, 200))
    assert all("its team file differs" in each.standing.not_ready for each in crews)
    assert crews[0].status(200).cells < 0.7 * Fence.closed(HALL.region, 1.0).cells.count


def test_a_separation_that_lets_propellers_touch_is_refused(tmp_path):
    trial = replace(TEAM.members()[0], settings={"vehicle": {"radius_m": 0.65}})
    with pytest.raises(BadInputError, match=r"separation_m is 1\.0; it must be at least 1\.4"):
        load_setup(install(trial, tmp_path))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.tuples(st.floats(-3.5, 3.5), st.floats(-3, 3)),
    st.floats(0, 1.5),
    st.floats(0.01, 0.5),
    st.sampled_from([Phase.TAKEOFF, Phase.SEARCH, Phase.HOLD, Phase.HOVER, Phase.RETURN]),
)
def test_it_keeps_the_room_to_stop_in_whatever_the_planner_says(setups, place_m, speed_mps, sigma_m, phase):
    closed, guard = Fence.closed(HALL.region, 1.0), setups[0].config.guard
    claims = Claims(setups[0], closed.cells)
    claims.watch(DISARMED, None)
    claims.watch(
        ARMED,
        estimate(position_m=(*place_m, 1), velocity_mps=(speed_mps, 0, 0), position_sigma_m=(sigma_m,) * 3),
    )
    way_m = np.array([(-2.9, 0.0)]) if phase is Phase.RETURN else None
    keep = claims.claim(flying(phase, way_m=way_m), NO_ERRAND, closed).keep
    assert keep[closed.cells.around(place_m, 0.5 + 3 * sigma_m + guard.stopping_m(speed_mps))].all()


def test_nothing_is_handed_on_while_it_lands_or_has_let_go_and_it_keeps_where_it_stands(setups):
    closed = Fence.closed(HALL.region, 1.0)
    claims, there = Claims(setups[0], closed.cells), closed.cells.around((2, 2), 0.6)
    claims.watch(DISARMED, None)
    claims.watch(ARMED, estimate(position_m=(2.0, 2.0, 1.0)))
    assert claims.claim(flying(Phase.LET_GO), None, closed).keep.all()
    assert claims.claim(flying(Phase.LAND, landing=True), None, closed).keep.all()
    claims.watch(DISARMED, estimate())
    keep = claims.claim(WAITING, None, closed).keep
    assert keep[there | claims.start].all()
    assert not keep.all()
    claims.put_on_start()
    assert not claims.claim(WAITING, None, closed).keep[there].any()


def test_a_vehicle_that_was_found_armed_may_be_anywhere(setups):
    closed = Fence.closed(HALL.region, 1.0)
    claims = Claims(setups[0], closed.cells)
    for vehicle in (VehicleStatus(), ARMED, DISARMED):
        claims.watch(vehicle, estimate())
        assert claims.claim(WAITING, None, closed).keep.all()


def test_even_a_picture_of_noise_fits_in_a_message():
    album, noise = Album(), np.random.default_rng(1).integers(0, 2, (480, 640), np.uint8) * 255
    album.keep(Glance("down", 0.0, DownResult(None, Sighting(0.0, (0, 0), (0, 0), 4))), noise)
    assert len(jpeg := album.picture(4)) <= MAX_PICTURE_BYTES
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).shape == (240, 320)


def test_a_teammates_track_is_learned_once_and_not_passed_back(tmp_path):
    told, echoed = [], []
    ours, theirs = (
        TeamStudent(tmp_path / name, lambda _: None, lambda *_: None, heard.append)
        for name, heard in (("ours", told), ("theirs", echoed))
    )
    for student in (ours, theirs):
        student.take(Notes(0.0, scenario=HALL))
    ours.take(Notes(9.0, [(0, step / 10, step / 20 - 2, 1.0) for step in range(80)], last=True))
    shared = (*(decode_item(encode(each)) for each in told), SharedTrack(5, ()))
    for _ in range(2):
        theirs.take(TeamNotes(9.0, last=True, shared=shared))
    (original,), (copy,) = (
        load_model(tmp_path / name).samples_by_track.values() for name in ("ours", "theirs")
    )
    assert np.allclose(np.column_stack(copy), np.column_stack(original))
    assert echoed == []


@pytest.mark.slow
def test_the_learners_process_shares_its_tracks_and_takes_a_teammates(tmp_path):
    told = []
    learner = Learner(tmp_path / "model", HALL, lambda _: None, told.append)
    learner.start()
    learner.put(Notes(9.0, [(0, step / 10, step / 20 - 2, 1.0) for step in range(80)], last=True))
    eventually(lambda: told)
    learner.put(TeamNotes(20.0, last=True, shared=(SharedTrack(1, told[0].rows),)))
    learner.stop()
    eventually(lambda: load_model(tmp_path / "model").track_count == 2)
    assert len(told) == 1
