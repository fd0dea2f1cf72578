from hypothesis import given, settings
from hypothesis import strategies as st

from tools.bench.autopilot.wire import Wire


@settings(derandomize=True)
@given(st.lists(st.tuples(st.binary(max_size=40), st.floats(0, 0.05)), max_size=20))
def test_bytes_arrive_in_order_and_never_faster_than_the_baud_rate(writes):
    wire, now_s, arrived = Wire(9600, 1000), 0.0, b""
    for data, wait_s in writes:
        wire.write(data, now_s)
        now_s += wait_s
        fresh = wire.read(now_s)
        assert len(fresh) <= 960 * wait_s + 1.001
        arrived += fresh
    assert arrived + wire.read(now_s + 1) == b"".join(data for data, _ in writes)


def test_a_full_buffer_loses_the_rest():
    wire = Wire(1000, 100)
    wire.write(bytes(range(150)), 0.0)
    assert wire.read(0.5) == bytes(range(50))
    assert wire.read(9.0) == bytes(range(50, 100))
