import random

import pytest

from firmware_bridge.clock import Clock
from tests.firmware_bridge.rig import mav


def errors_s(remote_s, latency_s, return_delay_s, seconds=60):
    """The clock's error after each exchange, with replies read on the next 10 ms tick."""
    clock, errors = Clock(), []
    for exchange in range(round(seconds / 0.11)):
        sent_s = 100 + exchange * 0.11
        (request,) = clock.due(sent_s)
        reply = mav.MAVLink_timesync_message(round(remote_s(sent_s + latency_s) * 1e9), request.ts1)
        heard_s = sent_s + ((2 * latency_s + return_delay_s()) // 0.01 + 1) * 0.01
        assert clock.on_reply(reply, heard_s)
        if clock.synchronised:
            errors.append(clock.local_s(remote_s(heard_s)) - heard_s)
    return errors


@pytest.mark.parametrize("drift", [-200e-6, 0, 200e-6])
@pytest.mark.parametrize(("latency_s", "within_s"), [(0.0005, 0.002), (0.002, 0.002), (0.017, 0.003)])
def test_follows_drift_while_half_the_replies_are_late(drift, latency_s, within_s):
    generator = random.Random(1)
    errors = errors_s(
        lambda t: (t - 70) * (1 + drift), latency_s, lambda: generator.choice([0, generator.uniform(0, 0.09)])
    )
    assert len(errors) > 500
    assert max(map(abs, errors)) < within_s


@pytest.mark.parametrize("step_s", [-3, 3])
def test_recovers_from_a_step_with_the_next_reply(step_s):
    errors = errors_s(lambda t: t + step_s * (t > 102.05), 0.001, lambda: 0, seconds=4)
    assert len(errors) > 30 and max(map(abs, errors)) < 0.002


def test_ignores_replies_to_other_peoples_requests():
    clock = Clock()
    clock.due(1.0)
    for _ in range(10):
        assert not clock.on_reply(mav.MAVLink_timesync_message(5, 1_000_000_001), 1.01)
    assert clock.local_s(0) is None
