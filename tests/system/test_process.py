"""A tied process signals only what is known to be its own."""

import os
import select
import signal
import subprocess
from contextlib import closing

import pytest

from vidcheck.system.process import RETRY_TIMEOUT_FACTOR, ChildProcess, TiedProcess, try_twice


@pytest.mark.parametrize(
    "reap", [TiedProcess.close, lambda tied: tied.popen.wait(), lambda tied: os.waitpid(tied.popen.pid, 0)]
)
def test_the_group_of_a_reaped_child_is_not_signalled(reap, monkeypatch):
    process, signalled = TiedProcess(["true"]), []
    reap(process)
    monkeypatch.setattr(os, "killpg", lambda *arguments: signalled.append(arguments))
    process.kill()
    process.close()
    assert signalled == []


def test_what_an_ended_child_left_running_is_killed():
    # The sleeper has closed the lifeline, so only a signal to the group ends it.
    script = 'for fd in $(ls /proc/$$/fd); do [ $fd -gt 2 ] && eval "exec $fd>&-"; done; sleep 60 & exit 3'
    process = TiedProcess(["bash", "-c", script], stdout=subprocess.PIPE)
    with process.popen.stdout as output:
        assert process.wait() == 3
        process.close()
        assert select.select([output], [], [], 30)[0]
        assert output.read() == b""


def test_a_wait_tells_how_the_child_ended():
    with closing(TiedProcess(["sleep", "60"])) as process:
        assert process.wait(0) is None
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert process.wait() == -signal.SIGKILL


def test_a_process_outside_the_group_is_not_asked_for_its_stack(monkeypatch):
    signalled = []
    with closing(ChildProcess(["sh", "-c", "sleep 60"])) as process:
        monkeypatch.setattr(os, "kill", lambda pid, _: signalled.append(pid))
        process.ask_for_stack(os.getpid())
        process.ask_for_stack(process.pid)
    assert signalled == [process.pid]


def test_only_a_doubtful_answer_gets_a_second_and_longer_try():
    assert try_twice(lambda factor: factor, lambda _: False) == (1, 1, False)
    assert try_twice(lambda factor: factor, lambda _: True) == (1, RETRY_TIMEOUT_FACTOR, True)
