import pytest

from firmware_bridge.values import Mode, Outcome
from tests.firmware_bridge.rig import Rig, mav


@pytest.fixture
def rig():
    return Rig().ready()


@pytest.fixture
def mute(rig):
    rig.obeys = False
    return rig


def test_acceptance_means_the_status_already_shows_it_and_nothing_is_forced(rig):
    link = rig.link
    for ask, mode, armed in [
        (link.request_control, Mode.COMPANION, False),
        (link.arm, Mode.COMPANION, True),
        (link.land, Mode.LAND, True),
        (link.disarm, Mode.LAND, False),
    ]:
        request = ask(rig.now_s)
        while request.outcome is Outcome.PENDING:
            assert ask(rig.now_s) is request
            rig.run(0.01)
        assert (request.outcome, link.status.mode, link.status.armed) == (Outcome.ACCEPTED, mode, armed)
    sent = [(m.command, m.param1, m.param2) for m in rig.commands()]
    assert sent == [(176, 1, 20), (400, 1, 0), (176, 1, 9), (400, 0, 0)]


def test_three_attempts_then_unanswered(mute):
    request = mute.link.arm(mute.now_s)
    mute.run(4)
    assert [m.confirmation for m in mute.commands()] == [0, 1, 2]
    assert request.outcome is Outcome.UNANSWERED


def test_a_heartbeat_stands_in_for_a_lost_acknowledgement(mute):
    request = mute.link.arm(mute.now_s)
    mute.run(0.1)
    mute.armed = True
    mute.run(2)
    assert request.outcome is Outcome.ACCEPTED and len(mute.commands()) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_refusal_carries_the_explanation_from_before_or_after_it(mute, order):
    mute.say(mav.MAVLink_statustext_message(2, b"old news"))
    mute.run(0.1)
    request = mute.link.arm(mute.now_s)
    text = b"Arm: Gyros inconsistent, and more words than one message can hold"
    chunks = [mav.MAVLink_statustext_message(2, text[50 * i : 50 * i + 50], 4, i) for i in range(2)]
    for messages in [chunks, [mav.MAVLink_command_ack_message(400, 4)]][::order]:
        mute.run(0.1)
        for message in messages:
            mute.say(message)
    mute.run(2)
    assert (request.outcome, request.reason) == (Outcome.REFUSED, f"arming refused (failed): {text.decode()}")
    assert len(mute.commands()) == 1


@pytest.mark.parametrize(
    ("ack", "outcome_at_4_s", "attempts"),
    [
        (mav.MAVLink_command_ack_message(400, 0), Outcome.REFUSED, 1),  # no heartbeat bears it out
        (mav.MAVLink_command_ack_message(400, 5), Outcome.PENDING, 1),  # in progress
        (mav.MAVLink_command_ack_message(400, 4, 0, 0, 255, 190), Outcome.UNANSWERED, 3),  # not for us
        (mav.MAVLink_command_ack_message(176, 4), Outcome.UNANSWERED, 3),
    ],
)
def test_acknowledgements(mute, ack, outcome_at_4_s, attempts):
    request = mute.link.arm(mute.now_s)
    mute.run(0.1)
    mute.say(ack)
    mute.run(4)
    assert (request.outcome, len(mute.commands())) == (outcome_at_4_s, attempts)


def test_cancelled_requests_are_not_retried(mute):
    request = mute.link.land(mute.now_s)
    mute.run(0.1)
    mute.link.cancel_requests()
    mute.run(2)
    assert request.outcome is Outcome.REFUSED and len(mute.commands()) == 1


@pytest.mark.parametrize(("ask", "mode"), [("request_control", 2), ("land", 2), ("request_control", 9)])
def test_a_retry_never_overrules_the_pilot_or_a_failsafe(mute, ask, mode):
    request = getattr(mute.link, ask)(mute.now_s)
    mute.run(0.1)
    mute.mode = mode
    mute.run(2)
    assert "mode changed" in request.reason and len(mute.commands()) == 1


@pytest.mark.parametrize(("first", "second"), [("request_control", "land"), ("arm", "disarm")])
@pytest.mark.parametrize("gap_s", [0.01, 0.02])
def test_the_answer_to_a_replaced_command_does_not_settle_its_opposite(rig, first, second, gap_s):
    replaced = getattr(rig.link, first)(rig.now_s)
    rig.run(gap_s)
    rig.obeys = False  # the first attempt is lost
    request = getattr(rig.link, second)(rig.now_s)
    rig.link.transmit(rig.now_s)
    rig.run(0.3)
    assert (replaced.outcome, request.outcome) == (Outcome.REFUSED, Outcome.PENDING)
    rig.obeys = True
    rig.run(0.5)
    assert request.outcome is Outcome.ACCEPTED


def test_a_request_is_not_sent_long_after_it_was_made(rig):
    request = rig.link.arm(rig.now_s)
    rig.now_s += 2
    rig.run(2)
    assert request.outcome is Outcome.UNANSWERED and not rig.commands()
