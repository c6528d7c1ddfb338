"""Hold each picture that a job got to the frame that it asked for.

A picture is known only by its checksum. That decides if it is the checksum of a frame, converted as the
loader does. Otherwise the job's calls are made again, and the picture that has that checksum is compared.
"""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.naming import FramesByChecksum, WrongPicture
from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.compare.seeks import SeekComparison
from vidcheck.checks.video.attempts import AttemptRunner
from vidcheck.checks.video.in_order import InOrderReader
from vidcheck.checks.video.loader_run import ReadOptions, allowed_seconds
from vidcheck.checks.video.loader_side import InOrderRead, close_video
from vidcheck.checks.watched.calls import Session
from vidcheck.child.watching import values
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.failures import Failure, LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Picture
from vidcheck.media.reference import Video


class Got(NamedTuple):
    """A picture that a job got, with the index of a frame that it may have asked for."""

    frame_index: int
    checksum: int


# The fault of each picture that could be judged, which is None if it is right.
Verdicts = dict[Got, WrongPicture | None]


def checksum_in_job(picture: Picture, library: str) -> int:
    """Return the checksum that the recorder takes of an RGB picture, as this library hands it over."""
    return values.checksum(picture[..., ::-1] if library == "opencv" else picture)


@dataclass
class Repetition:
    """The judging of the pictures of some sessions that opened one video in the same way."""

    context: CheckContext
    supervisor: LoaderSupervisor
    video: Video
    sessions: Sequence[Session]
    failures: dict[int, Failure] = field(default_factory=dict)  # by session: how repeating it ended
    why_unjudged: str = "its pictures are not those that the same calls give here"

    def judge(self, got: Sequence[set[Got]], verdicts: Verdicts) -> None:
        """Add to the verdicts. `got` has the pictures of each session."""
        if all(verdicts.keys() >= some for some in got) and not any(map(_was_cut, self.sessions)):
            return
        own: dict[int, int] = {}  # the checksums of the loader's pictures in order
        library = self.sessions[0].opening.library

        def note(stage: str, index: int, _expected: Picture, picture: Picture, _is_right: bool) -> None:
            if stage == "order":
                own[index] = checksum_in_job(picture, library)

        reader = InOrderReader(self.context.settings, lambda _: note, self.context.show_step, lambda: False)
        read = reader.read_through(self.supervisor, self.video, ReadOptions(loader_options=self._options))
        read = AttemptRunner(self.supervisor, reader, self.video, (), ()).with_best_conversion(read)
        self.supervisor.process.end_stalled_call()
        if read.run.unavailable:
            self.why_unjudged = read.run.unavailable
            return
        verdicts |= _by_own_pictures(set().union(*got) - verdicts.keys(), own, read)
        with tempfile.TemporaryFile() as spool:
            seeks = SeekComparison(read.comparison, read.run.in_order, spool) if read.comparison else None
            seen_again: dict[Got, int] = {}  # with the checksum by which `seeks` knows each
            for number, (session, some) in enumerate(zip(self.sessions, got, strict=True)):
                wanted = some - verdicts.keys() - seen_again.keys()
                if wanted or _was_cut(session):
                    self._repeat(number, read, seeks, wanted, seen_again)
            if seeks and seen_again:
                verdicts |= self._by_comparison(seen_again, seeks, read)
        if read.run.in_order.doubt:
            self.why_unjudged = read.run.in_order.doubt.format("its pictures")
            return
        for some in got:
            # If the reader is known to convert as ours does, a picture that does not come again is no frame.
            if some & verdicts.keys():
                verdicts |= dict.fromkeys(some - verdicts.keys() - seen_again.keys(), WrongPicture())

    @property
    def _options(self) -> Mapping[str, object]:
        return self.sessions[0].opening.options

    def _repeat(
        self,
        number: int,
        read: InOrderRead,
        seeks: SeekComparison | None,
        wanted: set[Got],
        seen: dict[Got, int],
    ) -> None:
        """Make a session's calls again, and give `seeks` each wanted picture that comes."""
        session, client = self.sessions[number], read.client
        by_checksum: dict[int, list[Got]] = {}
        for one in wanted:
            by_checksum.setdefault(one.checksum, []).append(one)
        seconds = allowed_seconds(read.run, len(self.video.scan.packets))
        try:
            self.supervisor.revive()
            client.open(self.video.path, lambda: seconds)
            calls = [(call.method, call.arguments) for call in session.calls if call.method != "open"]
            for picture in (one for some in client.repeat_calls(calls, lambda: seconds) for one in some):
                for one in by_checksum.pop(checksum_in_job(picture, session.opening.library), ()):
                    if seeks:
                        seen[one] = pixels.checksum(picture)
                        seeks.add(Probe((one.frame_index,)), one.frame_index, picture, seen[one])
        except LoaderFailedError as error:
            self.failures[number] = client.classify(error, "probe")
        except LoaderUnavailableError as error:
            self.why_unjudged = str(error)
        close_video(client, read.run)
        self.supervisor.process.end_stalled_call()

    def _by_comparison(self, seen: Mapping[Got, int], seeks: SeekComparison, read: InOrderRead) -> Verdicts:
        in_order, seconds = read.run.in_order, allowed_seconds(read.run, len(self.video.scan.packets))

        def read_again(frames: int) -> Iterator[Picture]:
            with contextlib.suppress(LoaderFailedError, LoaderUnavailableError):
                self.supervisor.revive()
                read.client.open(self.video.path, lambda: seconds)
                yield from read.client.read_in_order(frames, lambda: seconds)

        seeks.verdict([Probe((one.frame_index,)) for one in seen], read_again)
        faults = {one: seeks.fault_of(one.frame_index, checksum) for one, checksum in seen.items()}
        return {one: fault for one, fault in faults.items() if fault or not in_order.doubt}


def _was_cut(session: Session) -> bool:
    """Return whether a session's process ended during a call, though nobody stopped it."""
    return not session.calls[-1].has_returned and not session.calls[-1].was_stopped


def _by_own_pictures(got: set[Got], own: Mapping[int, int], read: InOrderRead) -> Verdicts:
    """Return the verdicts on the pictures that the loader also gives when it reads in order."""
    in_order, verdicts = read.run.in_order, Verdicts()
    unconfirmed = set(in_order.unconfirmed)
    explained = FramesByChecksum(pair for pair in own.items() if pair[0] not in unconfirmed)
    for one in got:
        if (index := explained.nearest(one.checksum, one.frame_index)) is None:
            continue
        fault = in_order.faults.get(index)
        frame = fault.returned_index if fault else index
        if frame is None:
            if index == one.frame_index:  # elsewhere it might be right
                verdicts[one] = fault
        elif in_order.expected[frame] == in_order.expected[one.frame_index]:
            verdicts[one] = None
        else:
            verdicts[one] = WrongPicture(frame)
    return verdicts
