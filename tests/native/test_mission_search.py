"""Nothing that Python passes can crash the C."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from native._kernels import ffi
from native.mission_search import MAX_BOXES, PARTICLES, STATE, MissionSearch

any_float = st.floats(width=32) | st.floats(-4, 4, width=32)
action = st.integers(-3, 9)


def _field(kind):
    if kind.kind == "array":
        return st.lists(any_float, min_size=kind.length, max_size=kind.length)
    return {"float": any_float, "int": st.integers(2, 6), "_Bool": st.booleans()}[kind.cname]


def _table(columns):
    return arrays(np.float32, st.tuples(st.integers(0, 40), st.just(columns)), elements=any_float)


def _search(horizon=4, max_episodes=128):
    return MissionSearch({"horizon": horizon}, [], max_episodes, 1)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {name: _field(field.type) for name, field in ffi.typeof("mission_settings").fields}
    ),
    st.tuples(_table(5), _table(5), _table(4)),
    _table(len(STATE)),
    st.lists(
        st.tuples(st.none() | action, st.integers(-5, 300), st.floats(), action), min_size=1, max_size=3
    ),
)
def test_any_numbers_leave_the_search_within_its_memory(fields, tables, words, calls):
    boxes, landmarks, route = tables
    search = MissionSearch(fields, route, max_episodes=128, seed=-5)
    states = np.ascontiguousarray(words).view(STATE).ravel()
    for committed, episodes, budget_s, taken in calls:
        with contextlib.suppress(ValueError):
            search.set_belief(states)
        search.search(committed, episodes, budget_s)
        search.set_map(boxes[taken:], landmarks[taken:])
        search.advance(taken, (0, 0, 0), None)
        search.move_targets(states)
        assert len(search.in_view(states)) == len(states)
        assert search.report().episodes_stored <= 128


@pytest.mark.parametrize(
    "arguments", [{"horizon": 0}, {"horizon": 49}, {"max_episodes": 0}, {"max_episodes": 2**30}]
)
def test_sizes_out_of_range_are_refused(arguments):
    with pytest.raises(ValueError, match="out of range"):
        _search(**arguments)


@pytest.mark.parametrize(
    "states",
    [
        np.zeros(9),
        np.zeros(0, STATE),
        np.zeros(PARTICLES + 1, STATE),
        np.zeros(8, STATE)[::2],
        np.zeros((2, 2), STATE),
    ],
)
def test_a_belief_of_the_wrong_shape_is_refused(states):
    with pytest.raises(ValueError, match="states"):
        _search().set_belief(states)


def test_too_large_a_map_is_refused():
    with pytest.raises(ValueError, match=f"at most {MAX_BOXES} boxes"):
        _search().set_map(np.ones((MAX_BOXES + 1, 5)), [])


def test_read_only_states_are_not_written():
    with pytest.raises(ValueError, match="read-only"):
        _search().move_targets(np.frombuffer(bytes(STATE.itemsize), STATE))
