from service.supervision.faults import MAX_FAULT_HOLD_S, RULES, Fault, Response, Supervisor


def run(supervisor, present, seconds):
    return [supervisor.update(set(present), 0.01) for _ in range(round(seconds * 100))][-1]


def test_every_fault_has_a_rule():
    assert set(RULES) == set(Fault)


def test_a_short_hold_clears_and_a_long_one_lands_for_good():
    supervisor = Supervisor()
    assert run(supervisor, [Fault.FLOW_LOST], 2) is Response.HOLD
    assert run(supervisor, [], 1) is Response.CARRY_ON
    assert run(supervisor, [Fault.FLOW_LOST], MAX_FAULT_HOLD_S) is Response.LAND
    assert run(supervisor, [], 60) is Response.LAND


def test_a_fault_that_keeps_coming_back_lands_too():
    supervisor = Supervisor()
    for _ in range(15):
        run(supervisor, [Fault.DOWN_CAMERA_FAILED], 1)
        response = run(supervisor, [], 1)
    assert response is Response.LAND


def test_the_pilot_outranks_everything_even_after_switching_back():
    supervisor = Supervisor()
    assert run(supervisor, Fault, 1) is Response.LET_GO
    assert run(supervisor, [Fault.BATTERY_CRITICAL], 1) is Response.LET_GO
