"""Randomly damaged copies of the samples. VIDCHECK_DAMAGED_COPIES=1000 runs it at length."""

import os
import random
import uuid

import pytest
from support import SAMPLES, check, findings, processes_marked, wait_until

pytestmark = pytest.mark.slow


def damaged(data, chooser):
    data, start = bytearray(data), chooser.randrange(len(data))
    end = start + chooser.choice([1, 4, 50, 1000])
    kind = chooser.randrange(5)
    if kind == 0:
        return data[:start]
    if kind == 1:
        for _ in range(chooser.choice([1, 5, 40])):
            data[chooser.randrange(len(data))] ^= 1 << chooser.randrange(8)
    else:
        data[start:end] = (b"", bytes(end - start), chooser.randbytes(end - start))[kind - 2]
    return data


def test_every_copy_gets_a_record_and_nothing_is_left_behind(tmp_path):
    count, chooser = int(os.environ.get("VIDCHECK_DAMAGED_COPIES", 40)), random.Random(0)
    samples = sorted(
        path for path in SAMPLES.glob("*_*.*") if path.suffix != ".py" and "long" not in path.name
    )
    for folder in ("corpus", "tmp"):
        (tmp_path / folder).mkdir()
    for number in range(count):
        sample = chooser.choice(samples)
        (tmp_path / "corpus" / f"{number}-{sample.name}").write_bytes(damaged(sample.read_bytes(), chooser))
    env = {"VIDCHECK_TEST_MARK": (mark := uuid.uuid4().hex), "TMPDIR": str(tmp_path / "tmp")}
    shared_memory = set(os.listdir("/dev/shm"))
    flags = ["--device", "cpu", "--timeout", 3, "--out", tmp_path / "run"]
    records = check(tmp_path / "corpus", *flags, loaders=["dali"], env=env).records
    assert len(records) == count
    reasons = {path: found["message"] for path in records for found in findings(records[path], "not-checked")}
    assert {path: reason for path, reason in reasons.items() if "limit" not in reason} == {}
    wait_until(lambda: not processes_marked(mark))
    assert (os.listdir(tmp_path / "tmp"), set(os.listdir("/dev/shm")) - shared_memory) == ([], set())
