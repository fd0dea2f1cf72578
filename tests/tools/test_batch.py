import math

import pytest

from service.errors import BadInputError
from tools.batch import run_batch

done = []
broken = set()


def square(number):
    if number in broken:
        raise KeyboardInterrupt
    done.append(number)
    return number**2


def test_results_come_in_the_order_of_the_jobs(monkeypatch):
    monkeypatch.setenv("TIERCEL_JOBS", "2")
    assert run_batch("roots", math.isqrt, [81, 4, 25], int) == [9, 2, 5]


def test_an_interrupted_batch_goes_on_and_a_finished_one_starts_afresh(monkeypatch, tmp_path):
    monkeypatch.setenv("TIERCEL_JOBS", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    broken.add(3)
    with pytest.raises(KeyboardInterrupt):
        run_batch("squares", square, range(5), int, resume=True)
    broken.clear()
    assert run_batch("squares", square, range(5), int, resume=True) == [0, 1, 4, 9, 16]
    assert done == [0, 1, 2, 3, 4]
    assert not any((tmp_path / "tiercel").iterdir())


def test_a_bad_number_of_processes_is_named(monkeypatch):
    monkeypatch.setenv("TIERCEL_JOBS", "all")
    with pytest.raises(BadInputError, match="TIERCEL_JOBS is 'all'"):
        run_batch("squares", square, [1], int)
