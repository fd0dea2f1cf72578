"""The pilot's transmitter."""

from service.geometry import clamp

LOW_US, CENTRE_US, HALF_TRAVEL_US = 1000, 1500, 500
THROTTLE, MODE_SWITCH = 2, 4  # places in `channels_us`
STICKS = slice(0, 4)


class Radio:
    """Of the sticks, only the throttle flies the vehicle. The mode switch only shows what was selected."""

    def __init__(self) -> None:
        self.channels_us = [CENTRE_US, CENTRE_US, LOW_US, CENTRE_US, LOW_US, LOW_US, LOW_US, LOW_US]

    @property
    def throttle(self) -> float:
        """-1 is fully down, 0 centred."""
        return clamp((self.channels_us[THROTTLE] - CENTRE_US) / HALF_TRAVEL_US, -1.0, 1.0)

    @throttle.setter
    def throttle(self, stick: float) -> None:
        self.channels_us[THROTTLE] = round(CENTRE_US + HALF_TRAVEL_US * clamp(stick, -1.0, 1.0))

    def select(self, position: int, airborne: bool) -> None:
        """On the ground the pilot keeps the throttle down."""
        self.channels_us[MODE_SWITCH] = 1100 + 100 * position
        self.throttle = 0.0 if airborne else -1.0
