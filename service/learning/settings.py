"""The hyperparameters of a motion model. They are saved with it."""

import math

import msgspec


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults suit a small ground robot in a hall."""

    length_m: float = 1.0  # over which a field can turn
    cell_m: float = 0.5  # measurements in one cell share an inducing point
    speed_mps: float = 0.6  # the prior's standard deviation of each component
    step_s: float = 0.5  # positions are averaged over this before they are differenced
    noise_mps: float = 0.15  # of such a difference
    residual_mps: float = 0.1  # how far one target strays from its field
    residual_s: float = 4.0  # and how long that lasts
    pace_spread: float = 0.3  # of one target's speed, as a share of its field's
    concentration: float = 1.0  # the Dirichlet process's alpha
    recent_s: float = 1.0  # a forecast starts from the velocity over this long
    steady_mps: float = 0.3  # in a field slower than this, that velocity says little about the pace
    straight_share: float = 0.0  # of a forecast that is left to constant velocity

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            least = 0.0 if name in ("residual_mps", "pace_spread", "straight_share") else 1e-6
            most = 1.0 if name == "straight_share" else 1e6
            if not (math.isfinite(value) and least <= value <= most):
                raise ValueError(f"{name} is {value}; it must be from {least:g} to {most:g}")
