import contextlib
import threading
import time

import pytest

from beam_tfrec.threads import compute, map_ahead, overlapping, per_process


def most_at_once(work, count=40, **options):
    """How many items had been noted by `work`, and not yet taken."""
    held, most = set(), 0
    for item in map_ahead(lambda x: work(held.add, x) or x, range(count), 16, **options):
        time.sleep(0.002)  # a slow reader
        most = max(most, len(held))
        held.remove(item)
    return most


def test_heavy_items_are_fetched_few_at_a_time():
    assert most_at_once(lambda note, x: note(x), weight=lambda _: 10 << 20) <= 4


def test_large_results_do_not_pile_up():
    assert most_at_once(lambda note, x: compute(200 << 20, note, x)) <= 2


def test_each_core_computes_however_large_the_work():
    together = threading.Barrier(3, timeout=30)
    calls = map_ahead(lambda _: compute(1 << 40, together.wait), range(6), 8, cores=3)
    assert sorted(calls) == [0, 0, 1, 1, 2, 2]


def test_a_failure_ends_the_calls_that_wait_for_memory():
    done = []
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda x: compute(1 << 40, lambda: done.append(1 / x)), range(40), 16))
    assert not done


def test_threads_that_ask_at_once_get_one_value():
    value = per_process(lambda: time.sleep(0.02) or object())
    assert len(set(map_ahead(lambda _: value(), range(8), 8))) == 1


def test_a_setting_lasts_until_its_last_user_leaves():
    events = []

    @overlapping
    @contextlib.contextmanager
    def setting():
        events.append("made")
        yield
        events.append("undone")

    with contextlib.ExitStack() as second:
        with setting():
            second.enter_context(setting())
        assert events == ["made"]
    assert events == ["made", "undone"]
