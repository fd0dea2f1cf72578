import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.control.pid import Gains, Pid


def test_terms_add_up_and_a_step_gives_no_derivative_kick():
    pid = Pid(Gains(kp=2, ki=1, kd=0.5), integral_limit=1)
    assert pid.update(error=0.5, rate=0.0, dt_s=0.1, limit=10) == pytest.approx(1.0)
    assert pid.update(error=0.5, rate=1.0, dt_s=0.1, limit=10) == pytest.approx(1.0 + 0.05 - 0.5)


def test_a_long_saturation_leaves_nothing_to_unwind():
    pid = Pid(Gains(kp=2, ki=5, kd=0), integral_limit=10)
    for _ in range(1000):
        pid.update(error=3.0, rate=0.0, dt_s=0.01, limit=1)
    assert pid.update(error=-0.1, rate=0.0, dt_s=0.01, limit=1) < 0


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(-100, 100)), max_size=50))
def test_output_and_integral_stay_inside_their_limits(inputs):
    pid = Pid(Gains(kp=0.1, ki=20, kd=0.1), integral_limit=0.3)
    for error, rate in inputs:
        assert abs(pid.update(error, rate, dt_s=0.05, limit=2)) <= 2
        assert abs(pid.i) <= 0.3
