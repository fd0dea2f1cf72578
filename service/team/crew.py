"""The control loop's share of a team: it says what it needs, and learns where it may fly and until when."""

import math
from collections import deque

import numpy as np

from firmware_bridge.values import VehicleStatus
from service.config import Setup
from service.control.fence import Fence
from service.geometry import clamp
from service.perception.estimate import Estimate
from service.planning.stepper import StepReport, sensing_of
from service.supervision.mission import Mission
from service.team.crew_claims import Claims
from service.team.crew_values import Errand, Found, Standing, Teammate, TeamNews, TeamStatus
from service.team.ledger import Heard
from service.team.mate import Mate
from service.team.messages import Find, Intent, Look, Seen, SharedTrack

_FOR_EVER_S = 1e12  # JSON has no infinity
_WORST_DISTANT_M = 0.15  # of a gimbal's sighting, for it to count as a find
_MOST_WAITING = 4096  # items, for a planner that has not begun


class Crew:
    """`life` must differ each time that the daemon starts."""

    def __init__(self, setup: Setup, life: int, now_s: float) -> None:
        assert setup.team is not None
        self._names, self._scenario = setup.team.names, setup.scenario
        self._mate = Mate(setup.team, setup.scenario, setup.member, life, now_s)
        self._claims = Claims(setup, self._mate.cells)
        self._sensing = sensing_of(setup.scenario, setup.down_camera, setup.front_camera)
        self._tag_ids = {target.tag_id for target in setup.scenario.targets}
        self._waiting: deque[Heard] = deque(maxlen=_MOST_WAITING)
        self._errand: Errand | None = None
        self._records: list[Found | Standing] = []
        self._mine = self._mate.territory.mine
        self.finds: dict[int, Found] = {}  # the latest of each tag
        self._search_began_s = -math.inf
        self._tracks: list[SharedTrack] = []
        self.standing = self._standing(now_s)

    def hear(self, packet: bytes, now_s: float) -> None:
        self._mate.hear(packet, now_s)

    def share(self, track: SharedTrack, now_s: float) -> None:
        self._mate.tell(track, now_s)

    def take_tracks(self) -> tuple[SharedTrack, ...]:
        """Teammates', for the learner."""
        tracks, self._tracks = self._tracks, []
        return tuple(tracks)

    def obey(self, errand: Errand, now_s: float) -> None:
        self._errand = errand
        for each in errand.finds:
            place_m = (*each.position_m, 0.0)
            self._mate.tell(Find(each.tag_id, place_m, each.sigma_m, each.confidence, each.picture), now_s)
            self._note(each)

    def put_on_start(self) -> None:
        """The operator's word that the vehicle no longer stands where it landed."""
        self._claims.put_on_start()

    def begin_flight(self, now_s: float) -> None:
        """It joins the search under way. If that has found everything, this is a new one."""
        self._errand = None
        self.put_on_start()
        if self.finds.keys() >= self._tag_ids:
            self.finds, self._search_began_s = {}, now_s
            self._waiting.clear()

    def update(
        self, now_s: float, vehicle: VehicleStatus, estimate: Estimate | None, mission: Mission, fence: Fence
    ) -> tuple[list[Found | Standing], list[bytes]]:
        """The packets may hand cells on, so the last `Standing` must be obeyed before they are sent."""
        mate, packets = self._mate, []
        self._claims.watch(vehicle, estimate)
        if mate.is_due(now_s):
            hunting = bool(mission.in_control and mission.sortie and mission.sortie.hunting)
            errand = self._errand = self._errand if hunting else None
            intent = Intent(
                estimate.position_m if estimate else self._scenario.start.position,
                errand.goal_m if errand else None,
                airborne=vehicle.armed,
                searching=bool(errand and errand.stage == "searching"),
                bids=errand.bids if errand else (),
            )
            keep, wanted = self._claims.claim(mission, errand, fence)
            packets = mate.tick(now_s, intent, keep, wanted, grounded=not vehicle.armed)
        for heard in mate.take_news():
            self._sort(heard)
        if packets or mate.territory.mine is not self._mine:
            self._mine, self.standing = mate.territory.mine, self._standing(now_s)
            self._records.append(self.standing)
        records, self._records = self._records, []
        return records, packets

    def news(self, report: StepReport, estimate: Estimate, now_s: float) -> TeamNews:
        """For the planner, as a step begins. The team is told what the last one saw."""
        own_sigma_m = max(estimate.position_sigma_m[:2])
        distant = (each for each in report.gimbal_sightings if each.sigma_m <= _WORST_DISTANT_M)
        seen = tuple(
            Seen(each.tag_id, (*each.position_m, 0.0), math.hypot(each.sigma_m, own_sigma_m))
            for each in (*distant, *report.sightings)
            if each.tag_id is not None
        )
        ratios = self._sensing.footprint_ahead, self._sensing.footprint_aside
        look = Look(estimate.position_m, estimate.yaw_rad, *ratios, seen)
        self._mate.tell(look, now_s)
        heard, mate = tuple(self._waiting), self._mate
        self._waiting.clear()
        finds = tuple(self.finds.values())
        return TeamNews(
            report.index, now_s, look, own_sigma_m, heard, dict(mate.intents), mate.territory, finds
        )

    def status(self, now_s: float) -> TeamStatus:
        ends_s, name = self.standing.ends_s, self._names[self._mate.me]
        left_s = max(ends_s - now_s, 0.0) if ends_s < _FOR_EVER_S else None
        finds, watching = tuple(self.finds.values()), self._errand.watching if self._errand else ()
        return TeamStatus(name, left_s, int(self._mine.sum()), self.standing.teammates, finds, watching)

    def _sort(self, heard: Heard) -> None:
        item = heard.item
        if isinstance(item, SharedTrack):
            if heard.member != self._mate.me:  # an earlier life of ours has learned from its own
                self._tracks.append(item)
        elif heard.time_s < self._search_began_s:  # late news of the last search
            return
        elif isinstance(item, Look):
            self._waiting.append(heard)
        elif item.tag_id in self._tag_ids:
            by = self._names[heard.member]
            self._note(
                Found(by, item.tag_id, item.position_m[:2], item.sigma_m, item.confidence, item.picture)
            )

    def _note(self, found: Found) -> None:
        self.finds[found.tag_id] = found
        self._records.append(found)

    def _standing(self, now_s: float) -> Standing:
        territory = self._mate.territory
        others = (each for each in range(len(self._names)) if each != self._mate.me)
        teammates = tuple(self._teammate(each, now_s) for each in others)
        return Standing(
            np.packbits(territory.mine).tobytes(),
            clamp(territory.ends_s, -_FOR_EVER_S, _FOR_EVER_S),
            self._why_not_ready(teammates, now_s),
            territory.holders.tobytes(),
            teammates,
        )

    def _teammate(self, member: int, now_s: float) -> Teammate:
        mate = self._mate
        intent = mate.intents[member].intent if member in mate.intents else None
        states = {
            "refused": member in mate.refusals,
            "given up": member in mate.given_up,
            "awaited": member in mate.awaited or intent is None,
            "flying": intent and intent.airborne,
        }
        return Teammate(
            self._names[member],
            next((state for state, holds in states.items() if holds), "on the ground"),
            round(mate.silence_s(member, now_s), 1),
            intent.position_m if intent else None,
            mate.refusals.get(member),
        )

    def _why_not_ready(self, teammates: tuple[Teammate, ...], now_s: float) -> str | None:
        if objection := self._mate.objection(now_s):
            refused = [f"{each.name} is refused: {each.refusal}" for each in teammates if each.refusal]
            return "; ".join(refused) or f"a teammate is refused: {objection}"
        territory = self._mate.territory
        lacking = self._claims.start & ~territory.mine
        if territory.ends_s > -math.inf:
            holders = ", ".join(self._names[each] for each in np.unique(territory.holders[lacking]))
            return f"waiting for {holders} to hand on the floor round our start" if holders else None
        if awaited := ", ".join(self._names[each] for each in self._mate.awaited):
            remedy = "check its daemon, address and certificates, and that it hears the others"
            return f"waiting for {awaited}: if this lasts, {remedy}"
        return "waiting for a lease, which needs the answers of most of the team"
