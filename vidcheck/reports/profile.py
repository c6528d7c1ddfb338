"""What kinds of video a corpus has, with the odd ones out."""

import math
from collections import Counter
from collections.abc import Iterator

from vidcheck.results.records import VideoInfo
from vidcheck.system.wording import codec_name

_MAX_VALUES = 1000  # of one quantity that are counted, so that memory stays flat
_MAX_SHOWN = 3
_ODD_SHARE = 0.1  # a value that at most this share of the videos has, beside one that most have
_LONG_SEEK_FRAMES = 300  # beyond any encoder's default


class _Tally:
    """The values of one quantity, with the first path that has each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, value: str, path: str) -> None:
        if value not in self.counts and len(self.counts) >= _MAX_VALUES:
            value = "others"
        self.counts[value] += 1
        self._examples[value] = min(path, self._examples.get(value, path))

    def __str__(self) -> str:
        ranked = self._ranked()
        if len(ranked) == 1:
            return ranked[0][0]
        shown = ", ".join(f"{value} ({count:,})" for value, count in ranked[:_MAX_SHOWN])
        return shown + (f" and {len(ranked) - _MAX_SHOWN:,} more" if len(ranked) > _MAX_SHOWN else "")

    def odd_one(self) -> str | None:
        """Return a video with the rarest value, if most videos have one value and few have that."""
        ranked, total = self._ranked(), self.counts.total()
        if len(ranked) < 2 or 2 * ranked[0][1] <= total or ranked[-1][1] > _ODD_SHARE * total:
            return None
        return f"{self._examples[ranked[-1][0]]} ({ranked[-1][0]})"

    def _ranked(self) -> list[tuple[str, int]]:
        return sorted(self.counts.items(), key=lambda entry: (-entry[1], entry[0]))


class Profile:
    def __init__(self) -> None:
        self._rates, self._sizes, self._codecs = _Tally(), _Tally(), _Tally()
        self._shortest_seconds, self._longest_seconds = math.inf, 0.0
        self._longest_seek = (0, "")

    def add(self, path: str, video: VideoInfo) -> None:
        self._rates.add(f"{video.fps:.4g} fps" if video.fps else "no rate", path)
        self._sizes.add(f"{video.width}x{video.height}", path)
        self._codecs.add(codec_name(video.codec), path)
        if seconds := video.duration_seconds:
            self._shortest_seconds = min(self._shortest_seconds, seconds)
            self._longest_seconds = max(self._longest_seconds, seconds)
        self._longest_seek = max(self._longest_seek, (video.longest_seek_frames or 0, path))

    def lines(self) -> Iterator[str]:
        """Yield the profile and any odd ones out. Of one video alone, only long seeks are told."""
        tallies, odd = (self._rates, self._sizes, self._codecs), []
        if self._sizes.counts.total() > 1:
            parts = list(map(str, tallies))
            if self._longest_seconds:
                lengths = dict.fromkeys(
                    f"{one:,.1f}" for one in (self._shortest_seconds, self._longest_seconds)
                )
                parts.append(f"{' to '.join(lengths)} s long")
            yield f"Corpus: {'; '.join(parts)}."
            odd = [one for tally in tallies if (one := tally.odd_one())]
        frames, path = self._longest_seek
        if frames > _LONG_SEEK_FRAMES:
            odd.append(f"{path} (a seek decodes up to {frames:,} frames)")
        if odd:
            yield f"Odd ones out: {', '.join(odd)}."
