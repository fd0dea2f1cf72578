"""Turns samples of flight into lessons: the vertical response, a policy for it, and what a step achieves."""

from collections import deque

import numpy as np

from service.control.learned import AUTHORITY_M, HeightLesson, Policy
from service.control.loops import ALTITUDE_INTEGRATOR, THRUST_DAMPING_SHARE, ControlSettings
from service.control.thrust import MAX_THRUST
from service.geometry import GRAVITY_MPS2, Array, Vec2
from service.height.dynamics import Dynamics, Kernel
from service.height.samples import AUTOPILOT_DELAY_S, STEP_S, Sample, Stride, Transition
from service.height.value import Task, ValueFunction

# The noise is mostly gusts, and lag that a single climb rate does not describe.
RESPONSE_KERNEL = Kernel(sigma_mps=1.0, lengths=(1.5, 1.5), noise_mps2=0.05**2)
AIRFRAME_KERNEL = Kernel(sigma_mps=3.0, lengths=(6.0, 0.8), noise_mps2=0.06**2)

_LESSON_EVERY = 4  # transitions
_LEAST_SAMPLES = 10
_MAX_SURPRISE = 2.5
_PROBE_MPS = 0.3  # it must know what a command of this size does, up and down
_MAX_PROBE_SIGMA_MPS = 0.05
_LEAST_GAIN = 0.2  # the share of that command that one step must bring about
_STRIDES, _LEAST_STRIDES = 24, 8
_FALL_MPS = GRAVITY_MPS2 * STEP_S
_USUAL_LIFT_S = 3.0
_SLICES = 10  # of a step, in a simulated climb


class Learner:
    """On PX4 tiercel's own thrust loop soon hides a change of weight, so the airframe is learnt as well."""

    def __init__(self, control: ControlSettings, climb_m: float) -> None:
        self._control, self._climb_m = control, climb_m
        self.response = Dynamics(RESPONSE_KERNEL)  # to the climb rate commanded
        self.airframe = Dynamics(AIRFRAME_KERNEL)  # to thrust
        self._value = ValueFunction(
            Task(
                STEP_S,
                error_m=0.5,
                climb_mps=1.5 * control.max_vertical_mps,
                points=(25, 9),
                command=control.max_vertical_mps,
                softness_m=0.1,
                command_cost=0.05,
                climb_cost=0.05,
            )
        )
        self._strides: deque[Vec2] = deque(maxlen=_STRIDES)
        self._transitions = 0
        self._usual_lift = 0.0

    def learn(self, sample: Sample) -> HeightLesson | None:
        """There is a lesson once a second, and at once when the vehicle surprises it."""
        if isinstance(sample, Stride):
            self._strides.append((sample.travel_carry, sample.velocity_carry))
            return None
        if sample.stepping:  # in a hover commands only follow gusts, and would seem to do little
            self.response.add(sample.climb_mps, sample.command_mps, sample.change_mps)
        if sample.lift:
            self._learn_airframe(sample, sample.lift)
        self._transitions += 1
        return self._lesson(sample) if self._surprised or self._transitions % _LESSON_EVERY == 0 else None

    def _learn_airframe(self, sample: Transition, lift: float) -> None:
        """In a hover the thrust only follows gusts, and would seem to do little.

        So such a sample is restated at the usual thrust, by Newton: it then tells the weight and no more.
        """
        self._usual_lift = self._usual_lift or lift
        if sample.stepping:
            self.airframe.add(sample.climb_mps, lift, sample.change_mps)
        else:
            change_mps = (sample.change_mps + _FALL_MPS) * self._usual_lift / lift - _FALL_MPS
            self.airframe.add(sample.climb_mps, self._usual_lift, change_mps)
        self._usual_lift += (lift - self._usual_lift) * STEP_S / _USUAL_LIFT_S

    @property
    def _surprised(self) -> bool:
        return max(self.response.surprise, self.airframe.surprise) > _MAX_SURPRISE

    def _lesson(self, newest: Transition) -> HeightLesson:
        doubt, hover_thrust, policy, climb_m = self._doubt(), self._hover_thrust(), None, None
        if not doubt:
            policy = self._value.improve(self.response.predict) if self._control.height == "learned" else None
            climb_m = round(self._step_m(policy, newest.lift is not None, hover_thrust), 3)
        carries = None
        if len(self._strides) >= _LEAST_STRIDES:
            travel, velocity = np.median(self._strides, axis=0).round(3).tolist()
            carries = travel, velocity
        glitches = self.response.glitches + self.airframe.glitches
        return HeightLesson(
            newest.time_s, doubt, policy, climb_m, carries, hover_thrust, len(self.response), glitches
        )

    def _doubt(self) -> str | None:
        if self._surprised:
            return "the vehicle is not answering as it did"
        if len(self.response) < _LEAST_SAMPLES:
            return "too few samples"
        probes_mps = np.array((-_PROBE_MPS, _PROBE_MPS))
        change_mps, variance = self.response.predict(0.0, probes_mps)
        if not variance.max() <= _MAX_PROBE_SIGMA_MPS**2:
            return "too little climbing and descending seen"
        if not (change_mps / probes_mps).min() >= _LEAST_GAIN:
            return "the vehicle does not seem to follow commands"
        return None

    def _hover_thrust(self) -> float | None:
        if len(self.airframe) < _LEAST_SAMPLES:
            return None
        change_mps = float(self.airframe.predict(0.0, self._usual_lift)[0])
        return round(self._usual_lift / max(1 + change_mps / _FALL_MPS, 0.5), 4)

    def _step_m(self, policy: Policy | None, takes_thrust: bool, hover_thrust: float | None) -> float:
        """Flies the model through one second of a step up and of a step down, from rest."""
        goal_m = np.array((-self._climb_m, self._climb_m))
        most_mps = _FALL_MPS * (MAX_THRUST / hover_thrust - 1) if hover_thrust else np.inf
        delayed = 0 if takes_thrust else round(AUTOPILOT_DELAY_S / STEP_S * _SLICES)
        shares = (np.arange(_SLICES)[:, None] + 0.5) / _SLICES
        error_m, climb_mps, trim_mps, earlier_mps = -goal_m, np.zeros(2), np.zeros(2), np.zeros((delayed, 2))
        for _ in range(round(1 / STEP_S)):
            change_mps = np.zeros(2)
            for _ in range(5):  # the command depends on the motion that it causes
                errors_m = error_m + shares * STEP_S * (climb_mps + shares * change_mps / 2)
                climbs_mps = climb_mps + shares * change_mps
                sent_mps, trims_mps = self._commands(errors_m, climbs_mps, trim_mps, policy, takes_thrust)
                sent_mps = np.vstack((earlier_mps, sent_mps))
                predicted_mps = self.response.predict(climb_mps, sent_mps[:_SLICES].mean(axis=0))[0]
                change_mps = np.minimum(predicted_mps, most_mps)
            earlier_mps, trim_mps = sent_mps[_SLICES:], trims_mps[-1]
            error_m, climb_mps = error_m + STEP_S * (climb_mps + change_mps / 2), climb_mps + change_mps
        return float(np.mean((error_m + goal_m) * np.sign(goal_m)))

    def _commands(
        self, errors_m: Array, climbs_mps: Array, trim_mps: Array, policy: Policy | None, takes_thrust: bool
    ) -> tuple[Array, Array]:
        """What the height loop would send in each slice of a step, and its integral."""
        gains, limit_mps = self._control.altitude, self._control.max_vertical_mps
        most_trim_mps, small_m = ALTITUDE_INTEGRATOR
        sent_mps = (
            -gains.kp * errors_m - gains.kd * (THRUST_DAMPING_SHARE if takes_thrust else 1) * climbs_mps
        )
        gained_mps = -gains.ki * errors_m.clip(-small_m, small_m) * (np.abs(sent_mps) < limit_mps)
        trims_mps = (trim_mps + gained_mps.cumsum(axis=0) * STEP_S / _SLICES).clip(
            -most_trim_mps, most_trim_mps
        )
        sent_mps += trims_mps
        if policy:
            advice_mps = np.vectorize(policy.command)(errors_m, climbs_mps) + trims_mps
            sent_mps += (advice_mps - sent_mps).clip(-gains.kp * AUTHORITY_M, gains.kp * AUTHORITY_M)
        return sent_mps.clip(-limit_mps, limit_mps), trims_mps
