"""Gathers what the live page shows. Nothing here runs in the control loop."""

import time

import msgspec

from service.config import Setup
from service.eye import Glance
from service.flight import Flight
from service.live.messages import Snapshot
from service.live.viewfinder import Viewfinder
from service.orders import Reply
from service.perception.camera import Image
from service.perception.history import History
from service.team.crew_plan import team_plan


class Showcase:
    def __init__(self, setup: Setup) -> None:
        self._team = team_plan(setup)
        self._viewfinders = {
            name: Viewfinder(camera, setup.scenario.targets) for name, camera in setup.cameras.items()
        }

    def keep(self, glance: Glance[object], image: Image) -> None:
        self._viewfinders[glance.camera].keep(glance, image)

    def snapshot(self, flight: Flight, reply: Reply, history: History) -> Snapshot:
        """It reads only those parts of `flight` that are replaced whole."""
        decision = flight.decision if flight.mission.in_control else None
        state = {
            "status": reply.status,
            "findings": reply.preflight.findings if reply.preflight else [],
            "scenario": flight.setup.scenario,
            "estimate": flight.health.estimate,
            "belief": decision.belief if decision else None,
            "team": self._team,
            "holders": flight.crew.standing.holders if flight.crew else None,
        }
        views = (each.view(time.monotonic(), history) for each in self._viewfinders.values())
        return Snapshot(msgspec.json.encode(state, enc_hook=float), [view for view in views if view])
