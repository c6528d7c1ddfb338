"""No child outlives vidcheck."""

import os
import signal
import subprocess
import uuid

import pytest
from support import SAMPLES, VIDCHECK, processes_marked, stand_in, started, wait_until

from vidcheck.system.resources import usable_cpus


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_spinning_loader_ends_with_vidcheck(how, code, tmp_path):
    mark, hanging = uuid.uuid4().hex, tmp_path / "hanging"
    env = {**os.environ, "VIDCHECK_TEST_MARK": mark, "HANG_MARKER": str(hanging)}
    command = [
        *VIDCHECK,
        "check",
        SAMPLES / "h264_clean.mp4",
        "--loader",
        stand_in("Hangs"),
        "--timeout",
        "900",
    ]
    with started(command, env=env, stdout=subprocess.DEVNULL) as process:
        wait_until(hanging.exists)
        assert len(processes_marked(mark)) == 3
        process.send_signal(how)
        assert process.wait(60) == code
    wait_until(lambda: not processes_marked(mark))


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
        ),
    ],
)
def test_the_default_jobs_respect_a_cgroup_quota(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    (tmp_path / "membership").write_text(membership)
    assert usable_cpus(tmp_path, tmp_path / "membership") == 64
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path, tmp_path / "membership") == 1
