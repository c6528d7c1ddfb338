"""Group the videos that passed by stream format, and choose the few that will stand for them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vidcheck.results.records import Record
from vidcheck.system.wording import codec_name, count_of

MAX_EXAMPLES = 16  # for each loader
_EXAMPLES_PER_FORMAT = 2
_MAX_FORMATS = 2000  # that are told apart; a corpus can have as many sizes as videos


class StreamFormat(NamedTuple):
    """What a decoder is set up for."""

    codec: str
    size: tuple[int, int]
    coded_size: tuple[int, int]
    pixel_format: str | None
    reference_frames: int | None

    def __str__(self) -> str:
        coded = "coded {}x{}".format(*self.coded_size) if self.coded_size != self.size else None
        references = self.reference_frames and count_of(self.reference_frames, "reference frame")
        name = "{} {}x{}".format(codec_name(self.codec), *self.size)
        return ", ".join(part for part in (name, coded, self.pixel_format, references) if part)


class Example(NamedTuple):
    key: str
    frames: int
    format: StreamFormat
    videos: int = 0  # that have its format


class Examples:
    """The best examples among the records seen so far, in memory that does not grow."""

    def __init__(self, sequence_length: int) -> None:
        self._sequence_length = sequence_length
        self._passed: Counter[str] = Counter()  # all by loader
        self._videos: dict[str, Counter[StreamFormat]] = defaultdict(Counter)
        self._best: dict[tuple[str, StreamFormat], list[Example]] = defaultdict(list)

    def add(self, record: Record) -> None:
        video = record.video
        if video is None or any(f.severity == "error" and f.loader is None for f in record.findings):
            return
        size = video.width, video.height
        coded_size = video.coded_width or video.width, video.coded_height or video.height
        format = StreamFormat(video.codec, size, coded_size, video.pixel_format, video.reference_frames)
        for loader in (result.id for result in record.loaders if result.outcome == "agrees"):
            self._passed[loader] += 1
            if format in self._videos[loader] or len(self._videos[loader]) < _MAX_FORMATS:
                self._videos[loader][format] += 1
                best = self._best[loader, format]
                best.append(Example(record.path, record.frames or 0, format))
                # The shortest that holds a clip is the cheapest to read.
                best.sort(key=lambda one: (one.frames < self._sequence_length, one.frames, one.key))
                del best[_EXAMPLES_PER_FORMAT:]

    def chosen(self) -> dict[str, list[Example]]:
        """Return for each loader one video of each format, commonest first, and a second if there is room."""
        chosen = {}
        for loader, videos in self._videos.items():
            ranks = itertools.zip_longest(*(self._best[loader, format] for format in _by_priority(videos)))
            examples = (one._replace(videos=videos[one.format]) for rank in ranks for one in rank if one)
            chosen[loader] = list(itertools.islice(examples, MAX_EXAMPLES))
        return chosen

    def coverage(self, tried: Mapping[str, list[Example]]) -> Iterator[str]:
        """Yield a remark for each loader on what it was given, and what was left out."""
        for loader, examples in tried.items():
            formats = {example.format: example.videos for example in examples}
            if self._passed[loader] < 2:
                yield f"--together had nothing to try through {loader}, since only one video passed alone."
                continue
            said = f"Together through {loader}: {count_of(len(examples), 'video')}"
            said += f" of {count_of(len(formats), 'stream format')}"
            if left_out := self._passed[loader] - sum(formats.values()):
                said += f". Left out: {count_of(left_out, 'video')} of rarer formats"
            yield f"{said}."


def _by_priority(videos: Counter[StreamFormat]) -> list[StreamFormat]:
    """Return the formats, commonest first, but with one of each codec ahead of the rest."""
    ranked = sorted(videos, key=lambda format: (-videos[format], str(format)))
    commonest_of_codec = {format.codec: format for format in reversed(ranked)}.values()
    return sorted(ranked, key=lambda format: format not in commonest_of_codec)
