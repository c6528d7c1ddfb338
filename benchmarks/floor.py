"""A run's decoding, conversion and probes, with nothing else: python -m benchmarks.floor RUN PART PARTS."""

import sys
import tempfile
from collections import deque

import av

from vidcheck import open_run
from vidcheck.child.adapters.contract import Setup
from vidcheck.child.adapters.dali_experimental import ExperimentalReader
from vidcheck.media.conversion import Conversion, convert
from vidcheck.media.tags import PictureTags


def decode(path: str, probes: list[list[int]], scratch_dir: str) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            convert(frame, PictureTags(), Conversion("accurate-bilinear"))
    reader = ExperimentalReader(path, Setup("cpu", 0, 16, {}, scratch_dir))
    deque(reader.read_in_order(), 0)
    deque(reader.read_probes(probes), 0)
    reader.close()


if __name__ == "__main__":
    run = open_run(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        for record in list(run)[int(sys.argv[2]) :: int(sys.argv[3])]:
            clips = [list(range(*map(int, probe.split(":")))) for probe in record.loaders[0].probes]
            decode(str(run.root / record.path), clips, scratch)
