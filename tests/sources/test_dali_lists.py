"""Damaged lists, read by DALI's own readers and judged by vidcheck.

VIDCHECK_LIST_ROWS=200 tries that many ranges, and in frames as well as in seconds.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from make_samples import RATE, encode, numbered
from support import check, needs, vidcheck

FRAMES, SEQUENCE_LENGTH, STRIDE = 40, 3, 2
ROWS = int(os.environ.get("VIDCHECK_LIST_ROWS", "30"))
# The reader may get samples from these, but not those that the row means.
MISREAD = ["a.mp4 cat", "a.mp4 0.5", "a.mp4 1 0,2 1,1"]
MISSPELT = ["b c.mp4 1", '"a.mp4" 1', "a.mp4,1", "a.mp4", "a.mp4 -1", ".\\a.mp4 1", "gone.mp4 1", "# mine"]
UNUSUAL = ["a.mp4\t7", "  ./a.mp4   +7  ", "a.mp4 7 # a remark", "a.mp4 7\r"]


def random_row(rng, label, in_frames):
    """Return a row with a range, and whether that lies within the video."""
    start = rng.choice([0, rng.randrange(FRAMES), rng.uniform(0, FRAMES)])
    end = start + rng.choice([0, 0.2, 1, 4, 5, 6, 7, -3, rng.uniform(0, FRAMES), FRAMES - start, FRAMES])
    bounds = rng.choice(
        [[start, end]] * 5 + [[start], [start, 0], [start - FRAMES, end], [start, end - FRAMES]]
    )
    written = [str(int(bound)) if in_frames else f"{bound / RATE:.3f}" for bound in bounds]
    return f"a.mp4 {label} {' '.join(written)}", max(map(abs, bounds)) <= FRAMES


def real_samples(folder, lists, reader, in_frames):
    options = {"reader": reader, "in_frames": in_frames, "sequence_length": SEQUENCE_LENGTH, "stride": STRIDE}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("real_file_list.py")],
        input=json.dumps({"lists": list(map(str, lists)), "options": options}),
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("in_frames", [False, True] if "VIDCHECK_LIST_ROWS" in os.environ else [False])
@pytest.mark.parametrize(
    "reader",
    [
        pytest.param("dali-experimental", marks=pytest.mark.slow),
        pytest.param("dali-reader", marks=pytest.mark.gpu),
    ],
)
def test_a_row_is_good_only_if_the_real_reader_gets_a_sample_from_it(tmp_path, reader, in_frames):
    needs(reader)
    data, run, whole = tmp_path / "data", tmp_path / "run", tmp_path / "whole"
    data.mkdir()
    (data / "b c.mp4").write_bytes(encode(data / "a.mp4", numbered(FRAMES), "vp9").read_bytes())
    rng = random.Random(f"{reader} {in_frames}")
    is_meant = dict(random_row(rng, label, in_frames) for label in range(ROWS))
    is_meant |= dict.fromkeys(MISSPELT + UNUSUAL, True) | dict.fromkeys(MISREAD, False)
    rows = rng.sample(list(is_meant), len(is_meant))
    (data / "list.txt").write_bytes("".join(f"{row}\n" for row in rows).encode())

    unit = "dali-frames" if in_frames else "dali"
    clips = ("--sequence-length", SEQUENCE_LENGTH, "--stride", STRIDE)
    check(data / "list.txt", "--list-format", unit, *clips, "--out", run, loaders=[reader])
    vidcheck("fix", run, "--whole", "--dest", whole)
    good = (whole / "list.txt").read_bytes().decode().split("\n")[:-1]
    assert vidcheck("report", run, "--format", "good").out.split() == " ".join(good).split()

    # Each row is tried beside a healthy one, so that a row which is dropped differs from one that raises.
    lists = [tmp_path / f"{number}.txt" for number in range(len(rows) + 1)]
    for path, row in zip(lists, ["", *rows], strict=True):
        path.write_bytes(f"a.mp4 0\n{row}\n".encode())
    healthy, *counts = real_samples(data, lists, reader, in_frames)
    samples = {row: (count or healthy) - healthy for row, count in zip(rows, counts, strict=True)}
    usable = [row for row in rows if samples[row] and is_meant[row]]
    assert len(UNUSUAL) < len(good) < len(rows)
    assert [row for row in good if not samples[row] or row in MISREAD] == []
    lost = [row for row in usable if row not in good]
    if reader == "dali-experimental":
        # `fn.readers.video` is forecast too. It rounds inwards, and alone counts seconds from the end.
        lost = [row for row in lost if in_frames or (samples[row] > 1 and "-" not in row)]
    assert lost == []
    assert real_samples(whole, [whole / "list.txt"], reader, in_frames) == [sum(samples[row] for row in good)]
