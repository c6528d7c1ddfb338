"""Defining a GPU graph checks its arguments' names and types, and needs no GPU."""

import subprocess
import sys

import pytest
from support import ROOT, SAMPLES, needs

from vidcheck.loaders.environments import interpreter_with, requirements_of
from vidcheck.loaders.registry import DALI

DEFINE = """
import sys
from vidcheck.child.adapters.contract import Setup
from vidcheck.child.adapters.dali_decoder import Decoder
from vidcheck.child.adapters.dali_experimental import ExperimentalReader
from vidcheck.child.adapters.dali_legacy import LegacyReader

def define(options):
    setup = Setup("gpu", 0, 16, options, sys.argv[2])
    for adapter in (LegacyReader, ExperimentalReader):
        reader = adapter(sys.argv[1], setup)
        padding = dict([reader.padding]) if reader.has_argument(reader.padding[0]) else {}
        reader.define({**reader.whole_file(16), **padding})
        if reader.has_argument("file_list"):
            reader.define(reader.listed_clips([3, 0], 16, 2))
    decoder = Decoder(sys.argv[1], setup)
    decoder.define({"frames": [3, 0]} if decoder.has_argument("frames") else {})

define({})
try:
    define({"no_such_argument": 1})
except Exception:
    print("checked")
"""


@pytest.mark.parametrize(
    "version", [None, *(pytest.param(v, marks=pytest.mark.versions) for v in ("1.35.0", "2.4.0"))]
)
def test_the_gpu_graphs_are_valid(version, tmp_path):
    needs("dali")
    python = interpreter_with(requirements_of(DALI, version), print) if version else sys.executable
    command = [python, "-c", DEFINE, SAMPLES / "h264_clean.mp4", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "checked\n", done.stderr
