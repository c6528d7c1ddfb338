"""A read that spoils the reader is told from the reads that it spoils, and from faults of other kinds."""

from itertools import count

import pytest
from support import SAMPLES, check, findings

from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.video.spoiling import Answer, find_spoilers

PROBES = [Probe((index,)) for index in (3, 9, 0, 5, 8, 1, 2)]
IN_ORDER = InOrderVerdict(expected=range(10), delivered=range(10))
WRONG = -1


def spoilers_of(is_wrong):
    """`is_wrong` takes the indices that one open video is asked for, and the place of a read among them."""
    opens = []

    def ask_anew(probes):
        indices = [probe.indices[0] for probe in probes]
        opens.append(indices)
        return [(WRONG if is_wrong(indices, place) else index,) for place, index in enumerate(indices)]

    answers = list(map(Answer, PROBES, ask_anew(PROBES)))
    return [probe.indices[0] for probe in find_spoilers(answers, IN_ORDER, ask_anew)], len(opens) - 1


def test_a_healthy_loader_is_asked_nothing_more():
    assert spoilers_of(lambda indices, place: False) == ([], 0)


@pytest.mark.parametrize(
    ("is_wrong", "spoilers"),
    [
        (lambda indices, place: 9 in indices[:place], [9]),
        (lambda indices, place: 5 in indices[: place + 3], [5]),  # it reads ahead
        (lambda indices, place: max(indices[: place + 1]) >= 8, [9, 8]),
        (lambda indices, place: indices[place] == 2, []),
        (lambda indices, place: place > 0, []),  # every seek is wrong
        (lambda indices, place: place > 0 and indices[place - 1] > indices[place], []),
    ],
)
def test_only_what_lasts_and_follows_from_one_read_is_spoiling(is_wrong, spoilers):
    assert spoilers_of(is_wrong)[0] == spoilers


def test_a_race_is_no_spoiling():
    reads = count()
    assert spoilers_of(lambda indices, place: next(reads) % 3 == 0)[0] == []


def test_the_other_reads_are_judged_without_the_one_that_spoils(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import av\n"
        "class Stuck:\n"
        "    def __init__(self, path):\n"
        "        self.frames = [f.to_ndarray(format='rgb24') for f in av.open(path).decode(video=0)]\n"
        "        self.is_stuck, self.is_spared = False, 'known_clips' in path\n"
        "    def __len__(self): return len(self.frames)\n"
        "    def __iter__(self): return iter(self.frames)\n"
        "    def read(self, indices):\n"
        "        if self.is_spared: return [self.frames[i] for i in indices]\n"
        "        self.is_stuck |= list(indices) == [71]\n"
        "        return [self.frames[70 if self.is_stuck else i + (i == 23)] for i in indices]\n"
    )
    record = check(SAMPLES / "h264_clean.mp4", loaders=[f"{tmp_path}/stuck.py:Stuck"]).record
    seen = [(found["index"], found["returned_index"], found["details"]) for found in findings(record)]
    assert seen == [(71, None, {"spoiling_reads": ["71"]}), (23, 24, None)]
