"""What the learner trains on."""

from msgspec import Struct

STEP_S = 0.25
# A command is averaged over a window this much earlier than the motion that it explains.
AUTOPILOT_DELAY_S, THRUST_DELAY_S = 0.09, 0.06


class Transition(Struct, frozen=True, tag=True):
    time_s: float  # at its end
    climb_mps: float  # at its start
    change_mps: float
    command_mps: float
    lift: float | None  # the upward part of the thrust, if the autopilot takes thrust
    stepping: bool = True  # the height wanted has just jumped, so the command is more than an answer to gusts


class Stride(Struct, frozen=True, tag=True):
    """One sideways or forward action, with its carries as `StepResponse` defines them."""

    travel_carry: float
    velocity_carry: float


Sample = Transition | Stride
