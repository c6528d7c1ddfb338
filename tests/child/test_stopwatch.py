"""A loader's own time, on clocks that the test moves."""

from types import SimpleNamespace

import pytest

from vidcheck.child import stopwatch


@pytest.mark.parametrize(("other_threads_seconds", "expected_seconds"), [(0, 3), (4, 6)])
def test_vidchecks_share_is_left_out_and_threads_that_work_ahead_count(
    other_threads_seconds, expected_seconds, monkeypatch
):
    clocks = {"perf_counter": 50, "process_time": 20, "thread_time": 10}
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(**{n: lambda n=n: clocks[n] for n in clocks}))

    def spend(wall, this_thread, other_threads=0):
        clocks["perf_counter"] += wall
        clocks["thread_time"] += this_thread
        clocks["process_time"] += this_thread + other_threads

    watch = stopwatch.Stopwatch()
    spend(wall=2, this_thread=1)
    with watch.paused():
        spend(wall=100, this_thread=30, other_threads=other_threads_seconds)
    spend(wall=1, this_thread=1)
    assert (watch.lap_seconds(), watch.lap_seconds()) == (expected_seconds, 0)
