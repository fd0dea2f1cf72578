"""What a page needs in order to draw a team's cells."""

from service.config import Setup
from service.team.cells import Cells


def team_plan(setup: Setup) -> dict[str, object] | None:
    if setup.team is None:
        return None
    return {"names": setup.team.names, "me": setup.member, "shape": Cells(setup.scenario.region).shape}
