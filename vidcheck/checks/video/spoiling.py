"""Find the reads that spoil an open video, so that later reads are wrong only because of them.

A *witness* is a read that is right on a newly opened video, and was wrong among the others. A read spoils the
reader if the witness is wrong after it, and wrong again when it is repeated. A seek that only depends on the
position before it is right the second time, and a race does not come each time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.video.loader_run import CLIPS_READ_AHEAD, LoaderRun

Checksums = tuple[int, ...]
# Makes these reads on a newly opened video, and returns the pictures of each, or None if the loader fails.
AskAnew = Callable[[Sequence[Probe]], Sequence[Checksums] | None]


class Answer(NamedTuple):
    probe: Probe
    checksums: Checksums


def find_spoilers(answers: Sequence[Answer], in_order: InOrderVerdict, ask_anew: AskAnew) -> list[Probe]:
    """Return the reads that spoil the reader, given all answers. If all look right, nothing is asked."""
    # DALI builds a reader for each length of clip, so reads with another setting never meet.
    for setting in dict.fromkeys(answer.probe.setting for answer in answers):
        met = [answer for answer in answers if answer.probe.setting == setting and not answer.probe.seconds]
        witness = _find_witness([answer for answer in met if _is_in_doubt(answer, in_order)], ask_anew)
        if witness is None or not _spoil(witness, [answer.probe for answer in met], ask_anew):
            continue
        others = dict.fromkeys(answer.probe for answer in met if answer.probe != witness.probe)
        if spoilers := [
            probe for probe in others if all(_spoil(witness, [probe], ask_anew) for _ in range(2))
        ]:
            return spoilers
    return []


def _is_in_doubt(answer: Answer, in_order: InOrderVerdict) -> bool:
    """Return whether a picture is neither the reference's to the bit, nor one that was right in order."""
    for index, checksum in zip(answer.probe.indices, answer.checksums, strict=False):
        if index >= len(in_order.expected) or checksum == in_order.expected[index]:
            continue
        if (
            index >= len(in_order.delivered)
            or index in in_order.faults
            or checksum != in_order.delivered[index]
        ):
            return True
    return False


def _find_witness(doubtful: Sequence[Answer], ask_anew: AskAnew) -> Answer | None:
    """Return a read with the pictures that it steadily gives alone, if it gave others among the rest."""
    if not doubtful:
        return None
    for answer in dict.fromkeys((doubtful[-1], doubtful[len(doubtful) // 2], doubtful[0])):
        alone = ask_anew([answer.probe, answer.probe])
        if alone is not None and alone[0] == alone[1] != answer.checksums:
            return Answer(answer.probe, alone[0])
    return None


def _spoil(witness: Answer, probes: Sequence[Probe], ask_anew: AskAnew) -> bool:
    """Return whether a read that is right alone is wrong twice in a row after these reads."""
    answers = ask_anew([*probes, witness.probe, witness.probe])
    return answers is not None and witness.checksums not in answers[-2:]


def without_spoiled_tail(run: LoaderRun) -> LoaderRun:
    """Return the run without that part of its read in order which a spoiling clip has reached.

    DALI's readers decode ahead on a thread of their own. How many pictures they still get right before such
    a clip is a race, so the read is cut where it cannot yet have come.
    """
    read = run.in_order
    # Only padding reaches in order what only single frames reach. If the user pads, that fault must stay.
    is_own_padding = run.loader.features.padding_setting is not None
    starts = [probe.indices[0] for probe in run.spoilers if probe.setting is None or is_own_padding]
    is_right = not read.faults and len(read.delivered) == len(read.expected)
    if not starts or not run.loader.spec.loader.clips_only or is_right:
        return run
    frames = max(0, min(starts) - CLIPS_READ_AHEAD * run.settings.sequence_length)
    kept = replace(
        read,
        delivered=read.delivered[:frames],
        errors={index: error for index, error in read.errors.items() if index < frames},
        faults={index: fault for index, fault in read.faults.items() if index < frames},
        unconfirmed=[index for index in read.unconfirmed if index < frames],
        extra_frames={},
    )
    return replace(run, in_order=kept, reached_end=False)
