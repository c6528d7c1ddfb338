"""The fuzzer is run by hand, so this keeps its targets in step with the code."""

import runpy
from pathlib import Path

import pytest

TARGETS = runpy.run_path(Path(__file__).with_name("fuzz.py"))


@pytest.mark.parametrize("name", [name for name in TARGETS if name.startswith("parse_")])
def test_a_target_takes_plain_bytes(name):
    assert TARGETS[name](b"a.mp4 0 1 2\n") is None
