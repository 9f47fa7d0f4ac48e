import itertools
import multiprocessing
import threading
import time
import weakref

import pytest

from textembed.errors import UsageError
from textembed.support.workers import LEAD, MOST_IN_HAND, ordered_map


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_results_keep_their_order(threads, count):
    def work(number):
        time.sleep(0.001 * (number % 3 == 0))
        return number * number

    assert list(ordered_map(work, range(count), threads)) == [number * number for number in range(count)]


@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_comes_after_the_results_before_it(threads):
    def items():
        yield from range(5, 0, -1)
        raise OSError("the reader failed")

    for work, source, error in (str, items(), OSError), ((1).__truediv__, range(5, -5, -1), ZeroDivisionError):
        results = ordered_map(work, source, threads)
        assert list(itertools.islice(results, 5)) == list(map(work, range(5, 0, -1)))
        with pytest.raises(error):
            next(results)


def test_threads_do_not_run_far_ahead():
    numbers = itertools.count()
    results = ordered_map(str, numbers, 2)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"]
    time.sleep(0.05)
    results.close()
    assert next(numbers) <= 3 + 2 * LEAD


def test_no_threads_is_an_error():
    with pytest.raises(UsageError, match="at least 1"):
        next(ordered_map(str, [1], 0))


def test_huge_items_take_turns():
    numbers = itertools.count()
    results = ordered_map(str, numbers, 4, are_many=True, size_of=lambda number: MOST_IN_HAND + 1)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"]
    time.sleep(0.05)
    results.close()
    assert next(numbers) == 3


def test_threads_are_used_again_and_keep_nothing():
    class Work:
        def __call__(self, _):
            return threading.current_thread()

    list(ordered_map(Work(), range(50), 3, are_many=True))
    before, work = set(threading.enumerate()), Work()
    kept = weakref.ref(work)
    assert set(ordered_map(work, range(50), 3, are_many=True)) <= before - {threading.current_thread()}
    del work
    assert kept() is None


def test_a_fork_starts_threads_of_its_own():
    assert sum(ordered_map(abs, range(9), 2)) == 36
    child = multiprocessing.get_context("fork").Process(target=lambda: list(ordered_map(abs, range(9), 2)), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
