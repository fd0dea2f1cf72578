from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.wire import Decoder
from tests.firmware_bridge.rig import distance, frame, mav

FALSE_HEADER = bytes((0xFD, 255, 0, 0, 0, 7, 1, 30, 0, 0))
noises = (
    st.binary(max_size=40) | st.just(FALSE_HEADER) | st.integers(0, 20).map(lambda n: frame(distance(0))[:n])
)


@settings(deadline=None, derandomize=True)
@given(st.lists(noises, min_size=1, max_size=10), st.integers(1, 100))
def test_noise_neither_costs_nor_delays_the_frame_behind_it(gaps, read_size):
    decoder = Decoder([132])
    for index, gap in enumerate(gaps, 1):
        data = gap + frame(distance(index))
        messages = [
            m for at in range(0, len(data), read_size) for m in decoder.feed(data[at : at + read_size])
        ]
        assert [message.time_boot_ms for message in messages] == [index]


def test_reads_version_1_and_signed_frames():
    signer = mav.MAVLink(None, 7, 1)
    signer.signing.secret_key, signer.signing.sign_outgoing = bytes(32), True
    attitude = mav.MAVLink_attitude_message(5, 0, 0, 0, 0, 0, 0)
    data = frame(attitude, force_mavlink1=True) + bytes(attitude.pack(signer)) + frame(attitude)
    assert [message.time_boot_ms for message in Decoder([30]).feed(data)] == [5, 5, 5]


def test_any_flipped_bit_spoils_a_frame():
    good = frame(distance(9))
    for bit in range(8 * len(good)):
        spoilt = (int.from_bytes(good) ^ (1 << bit)).to_bytes(len(good))
        assert Decoder([132]).feed(spoilt) == []
