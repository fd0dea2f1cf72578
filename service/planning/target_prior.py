"""What the planner is told about the target, as a source of particles."""

import math

import numpy as np
from numpy.typing import NDArray

from native.mission_search import CIRCLES, FLEES, PATTERN, STATE, WANDERS, States
from service.geometry import Array
from service.planning.floor import floor_points_m
from service.planning.flow_field import FIRM_HOLD, FlowField
from service.scenario import Scenario

ROUTE_SPACING_M = 0.01
MAX_ROUTE_POINTS = 65536
ON_ROUTE_M = 0.35  # a target seen this near its route may still be following it
FLOOR_POINTS = 16384
STRAY_SHARE = 0.5  # of the particles that replenish a known model, those that do not obey it
FLEEING_SHARE = 0.25
STOPPED_SHARE = 0.15
LEAST_RADIUS_M = 1.0
LONGEST_HALL_M = 15.0  # in a building, a circle through the walls is no likeness of a lap
CHANGE_PER_STEP = 0.1  # the chance that a target of unknown habits takes up new ones
CIRCLING_CHANGE_PER_STEP = 0.005
PACE_DOUBT = 0.12  # of a target on a learned pattern, as a share of the pattern's pace
ALONG_PATTERN_COSINE = 0.6


class TargetPrior:
    def __init__(self, scenario: Scenario, known: bool, random: np.random.Generator) -> None:
        target = scenario.target
        self._target, self._random = target, random
        self._motion = target.motion if known else None
        self.top_pace_mps = max(1.0, 2 * target.speed_mps)
        self.route_m: Array = np.zeros((0, 2))
        self.route_length_m = 1.0
        if self._motion == "loop":
            corners = np.array((*target.route, target.route[0]))
            self._corner_arcs_m = np.append(0.0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))
            self.route_length_m = float(self._corner_arcs_m[-1])
            count = min(math.ceil(self.route_length_m / ROUTE_SPACING_M), MAX_ROUTE_POINTS)
            arcs_m = (np.arange(count) + 0.5) * self.route_length_m / count
            self.route_m = np.column_stack(
                [np.interp(arcs_m, self._corner_arcs_m, axis) for axis in corners.T]
            )
        strides_m = np.roll(self.route_m, -1, axis=0) - self.route_m
        headings = strides_m / np.maximum(np.linalg.norm(strides_m, axis=1, keepdims=True), 1e-9)
        self.waypoints: Array = np.hstack((self.route_m, headings))
        low, high = np.array(scenario.region.min[:2]), np.array(scenario.region.max[:2])
        self._low_m, self._high_m = low, high
        self.floor_area_m2 = float(np.prod(high - low))
        self._in_building = (high - low).max() > LONGEST_HALL_M
        self.flow: FlowField | None = None
        self.survey(scenario)

    def survey(self, scenario: Scenario) -> None:
        """Finds the floor that the scenario's boxes leave free."""
        self._floor_m = floor_points_m(scenario, FLOOR_POINTS, self._random)

    def at_start(self, count: int) -> States:
        if self._motion is None:
            return self.anywhere(count)
        states = self._unplaced(count)
        if self._motion == "loop":
            self._put_on_route(states, np.resize(self._corner_arcs_m[:-1], count))
        else:
            states["target_x"], states["target_y"] = np.resize(self._target.starts, (count, 2)).T
            states["arc"], states["pace"] = FLEES, self._target.speed_mps
        return states

    def anywhere(self, count: int) -> States:
        states = self._unplaced(count)
        states["target_x"], states["target_y"] = self._floor_m[
            self._random.integers(len(self._floor_m), size=count)
        ].T
        self._put_on_circles(states[: int(STRAY_SHARE * count) if self._motion else count : 2])
        if self._motion == "loop":
            obedient = states[int(STRAY_SHARE * count) :]
            self._put_on_route(obedient, self._random.uniform(0, self.route_length_m, len(obedient)))
        if self.flow:
            learned = states[count - int(self.flow.share * count) :]
            places = self.flow.places[self._random.integers(len(self.flow.places), size=len(learned))]
            learned["target_x"], learned["target_y"], learned["heading_x"], learned["heading_y"] = places[
                :, :4
            ].T
            self._put_on_patterns(
                self.flow, states, np.arange(count - len(learned), count), places[:, 4].astype(int)
            )
        return states

    def seen_at(self, count: int, place_m: Array) -> States:
        """Of those that follow a route, the even ones do so at a pace of their own."""
        states = self._unplaced(count)
        states["target_x"], states["target_y"] = place_m
        if self._motion == "loop":
            gaps_m = np.hypot(*(self.route_m - place_m).T)
            near = np.flatnonzero(gaps_m < min(gaps_m.min() + 0.05, ON_ROUTE_M))
            if len(near):
                obedient = states[int(STRAY_SHARE * count) :]
                points = self._random.choice(near, len(obedient))
                self._put_on_route(obedient, points * self.route_length_m / len(self.route_m))
                obedient[::2]["pace"] = self._random.uniform(0, self.top_pace_mps, len(obedient[::2]))
        self._join_patterns(states, np.arange(count))
        return states

    def take(self, flow: FlowField) -> None:
        self.flow = flow if flow.share > 0 else None

    def adopt(self, flow: FlowField, states: States) -> None:
        """Each field numbers its patterns afresh, so particles find theirs again by where they are going."""
        self.take(flow)
        learned = np.flatnonzero(states["arc"] <= PATTERN)
        states["arc"][learned] = WANDERS
        self._join_patterns(states, learned, surely=True)

    def change_habits(self, states: States) -> None:
        """Lets particles that do not obey a known model stop, start, change speed or begin to flee."""
        free = states["arc"] == WANDERS if self._motion == "escape" else states["arc"] < 0
        chances = np.where(states["arc"] < WANDERS, CIRCLING_CHANGE_PER_STEP, CHANGE_PER_STEP)
        changing = np.flatnonzero(free & (self._random.random(len(states)) < chances))
        kinds, states["pace"][changing] = self._habits(len(changing))
        if self._in_building:  # if each fled now and then, all would end up along the outer walls
            kept = self._random.random(len(changing)) > CIRCLING_CHANGE_PER_STEP / CHANGE_PER_STEP
            kinds = np.where(kept, states["arc"][changing], kinds)
        states["arc"][changing] = kinds
        self._join_patterns(states, changing)

    def _join_patterns(self, states: States, chosen: NDArray[np.intp], surely: bool = False) -> None:
        """Those that are going along a pattern take it up, as often as targets have followed one."""
        if not (self.flow and len(chosen)):
            return
        these = states[chosen]
        cells = self.flow.at(np.column_stack((these["target_x"], these["target_y"])), slice(None))
        cosines = cells[..., 0] * these["heading_x"] + cells[..., 1] * these["heading_y"]
        fits = cosines * cells[..., 3] / FIRM_HOLD
        joins = (fits.max(axis=0) > ALONG_PATTERN_COSINE) & (
            self._random.random(len(chosen)) < self.flow.share
        )
        joins |= surely
        self._put_on_patterns(self.flow, states, chosen[joins], fits.argmax(axis=0)[joins])

    def _put_on_patterns(
        self, flow: FlowField, states: States, chosen: NDArray[np.intp], patterns: NDArray[np.intp]
    ) -> None:
        states["arc"][chosen] = PATTERN - patterns
        states["pace"][chosen] = flow.paces_mps[patterns] * self._random.normal(1, PACE_DOUBT, len(chosen))

    def _habits(self, count: int) -> tuple[Array, Array]:
        kind, speed = self._random.random((2, count))
        pace_mps = np.where(
            speed < 0.5, self._target.speed_mps, self._random.uniform(0, self.top_pace_mps, count)
        )
        return np.where(kind < FLEEING_SHARE, FLEES, WANDERS), np.where(
            speed > 1 - STOPPED_SHARE, 0.0, pace_mps
        )

    def _unplaced(self, count: int) -> States:
        states = np.zeros(count, STATE)
        heading_rad = self._random.uniform(-math.pi, math.pi, count)
        states["heading_x"], states["heading_y"] = np.cos(heading_rad), np.sin(heading_rad)
        states["arc"], states["pace"] = self._habits(count)
        if self._motion == "escape":
            obedient = states[int(STRAY_SHARE * count) :]
            obedient["arc"], obedient["pace"] = FLEES, self._target.speed_mps
        return states

    def _put_on_circles(self, states: States) -> None:
        """Without targets that drive laps in the belief, the vehicle can lap behind one for ever."""
        count, most_m = len(states), (self._high_m - self._low_m).min() / 2
        if most_m < LEAST_RADIUS_M or self._in_building:
            return
        radii_m = self._random.uniform(LEAST_RADIUS_M, most_m, count)
        slack_m = (self._high_m - self._low_m)[:, None] - 2 * radii_m
        centres_m = self._low_m[:, None] + radii_m + slack_m * self._random.random((2, count))
        leftward_m = radii_m * self._random.choice((-1, 1), count)
        states["target_x"] = centres_m[0] + leftward_m * states["heading_y"]
        states["target_y"] = centres_m[1] - leftward_m * states["heading_x"]
        states["arc"] = CIRCLES + 1 / leftward_m
        states["pace"] = self._target.speed_mps * self._random.uniform(0.6, 1.4, count)

    def _put_on_route(self, states: States, arcs_m: Array) -> None:
        points = (arcs_m * len(self.route_m) / self.route_length_m).astype(int) % len(self.route_m)
        states["target_x"], states["target_y"] = self.route_m[points].T
        states["arc"], states["pace"] = arcs_m, self._target.speed_mps
