"""Zero-thrust setpoints on the ground, for a firmware that wants a stream before our mode or arming."""

import math

from firmware_bridge.values import AttitudeSample, Outcome, Request, Setpoint

_LASTS_S = 8.0


class Priming:
    """Once stopped, only a new `start` resumes it."""

    def __init__(self, lead_s: float) -> None:
        self._lead_s = lead_s
        self._started_s = -math.inf
        self._requests: list[Request] = []

    def start(self, now_s: float) -> None:
        if self._lead_s > 0 and not self._is_running(now_s):
            self._started_s, self._requests = now_s, []

    def stop(self) -> None:
        self._started_s = -math.inf

    def ready_s(self, now_s: float) -> float:
        """From when a command that depends on the stream can succeed."""
        return max(now_s, self._started_s + self._lead_s)

    def serve(self, request: Request, now_s: float) -> None:
        """The stream ends if this request fails."""
        if self._is_running(now_s) and not any(request is known for known in self._requests):
            self._requests.append(request)

    def setpoint(self, attitude: AttitudeSample | None, now_s: float) -> Setpoint | None:
        if attitude is None or not self._is_running(now_s):
            return None
        return Setpoint(attitude.roll_rad, attitude.pitch_rad, attitude.yaw_rad, 0.0, 0.0, thrust=0.0)

    def _is_running(self, now_s: float) -> bool:
        return now_s - self._started_s <= _LASTS_S and all(
            request.outcome in (Outcome.PENDING, Outcome.ACCEPTED) for request in self._requests
        )
