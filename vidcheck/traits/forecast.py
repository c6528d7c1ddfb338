"""Predict from the packets what `fn.readers.video` will do, by the rules that its source follows.

It never counts packets. It expects duration times rate frames, numbers each picture by its timestamp, and
waits without a timeout for the number that it wants.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from vidcheck.loaders.registry import DALI
from vidcheck.loaders.releases import installed_dali_builds, version_of
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.machine.interpreters import python_for
from vidcheck.plumbing.wording import count_of
from vidcheck.results.records import Finding
from vidcheck.results.settings import Forecast, LoaderInfo, Settings
from vidcheck.traits.detection import nvdec_objection
from vidcheck.traits.timing import Timeline, round_half_away, round_ratio

FORECAST_LOADER = "dali-reader"
FORECAST_OPTIONS = ("skip_vfr_check", "pad_sequences", "step")  # the loader options that change a forecast

_NEWEST_KNOWN_DALI = "2.4.0"
_CODECS_SINCE = {
    "h264": (0, 0),
    "hevc": (0, 0),
    "mpeg4": (0, 0),
    "vp9": (0, 0),
    "vp8": (1, 4),
    "mjpeg": (1, 4),
}
_REWINDS_TO_IDR_SINCE = (1, 14)
_GAP_RAISES_SINCE = (1, 16)
_FLUSHED_FRAMES = 3  # about how many leave the decoder only at the end, where no status is checked


def default_version(other_python: str | None) -> str:
    return next(
        iter(installed_dali_builds(python_for([DALI.module], other_python)).values()), _NEWEST_KNOWN_DALI
    )


def forecasts_for(
    settings: Settings, specs: Sequence[LoaderSpec], found: Sequence[LoaderInfo], other_python: str | None
) -> list[Forecast]:
    """One for each DALI in a run whose legacy reader does not really run."""
    known = {info.id: info.version for info in found}
    versions = {
        spec.environment: known.get(spec.id) or spec.version_to_install
        for spec in specs
        if spec.loader.library == DALI
    }
    if settings.forecast_dali or not (settings.loaders or versions):
        versions = {None: settings.forecast_dali}
    really_run = {info.version for info in found if info.name == FORECAST_LOADER and not info.unavailable}
    targets = (
        Forecast(
            FORECAST_LOADER + (f"@{environment}" if environment else ""),
            version or default_version(other_python),
        )
        for environment, version in versions.items()
    )
    return [target for target in targets if settings.kind == "video" and target.version not in really_run]


def forecast(
    timeline: Timeline, trait_codes: set[str], target: Forecast, settings: Settings
) -> list[Finding]:
    return list(
        _Forecaster(timeline, trait_codes, target, version_of(target.version).release, settings).findings()
    )


@dataclass
class _Forecaster:
    timeline: Timeline
    trait_codes: set[str]
    target: Forecast
    release: tuple[int, ...]
    settings: Settings

    def findings(self) -> Iterator[Finding]:
        scan = self.timeline.scan
        if self.release < _CODECS_SINCE.get(scan.codec, (99, 0)):
            yield self._predict("unsupported", f"it does not decode {scan.codec}", "nvdec-format")
            return
        if objection := nvdec_objection(scan):
            yield self._predict("unsupported", objection, "nvdec-format")
        if "interlaced" in self.trait_codes:
            yield self._predict("refused", "it raises an error on an interlaced picture", "interlaced")
        if self.release < _REWINDS_TO_IDR_SINCE and "non-idr-keyframe" in self.trait_codes:
            count = sum(packet.is_non_idr_keyframe for packet in scan.packets)
            message = f"before 1.14, a seek to a non-IDR keyframe can wait for ever, and the file has {count}"
            yield self._predict("hang", message, "non-idr-keyframe")
        expected_frames = self._expected_frames()
        if self.timeline.lacks_timestamps:
            message = "it numbers frames by their timestamps and finds none, so it may hang or shift frames"
            yield self._predict("unpredictable", message, "missing-timestamps")
        elif expected_frames is None or scan.rate_from_header is None:
            message = "it counts frames from the header's duration and rate, and the header lacks them"
            yield self._predict("unpredictable", message, "header-count")
        else:
            refusal = self._rate_refusal(scan.rate_from_header)
            yield from refusal
            proviso = ", once skip_vfr_check=True lets the file in" if refusal else ""
            yield from self._numbering(expected_frames, scan.rate_from_header, proviso)

    def _expected_frames(self) -> int | None:
        scan = self.timeline.scan
        duration_pts = scan.duration_pts
        if not duration_pts and scan.container_duration_seconds:
            # It takes the container's milliseconds for units of the stream's time base.
            duration_pts = round_half_away(scan.container_duration_seconds * 1000)
        if not duration_pts or not scan.rate_from_header:
            return None
        return round_half_away(duration_pts * scan.time_base * scan.rate_from_header)

    def _rate_refusal(self, rate: Fraction) -> list[Finding]:
        scan = self.timeline.scan
        first_seconds = scan.packets[0].duration_pts * scan.time_base
        if first_seconds * rate == 1 or self.settings.loader_options.get("skip_vfr_check"):
            return []
        message = (
            f"it takes the rate for variable: the first packet lasts {float(first_seconds) * 1000:.4g} ms "
            f"and the mean is {1000 / float(rate):.6g} ms (skip_vfr_check=True turns this test off)"
        )
        return [self._predict("refused", message, self._cause("lost-keyframe", "truncated", "variable-rate"))]

    def _numbering(self, expected_frames: int, rate: Fraction, proviso: str) -> Iterator[Finding]:
        scan = self.timeline.scan
        # DALI's demuxer does not probe these, so it sees no start time.
        starts_at_zero = scan.container == "matroska" or (
            scan.container == "mov" and not scan.frames_from_header
        )
        start_pts = 0 if starts_at_zero else scan.start_pts or 0
        scale = scan.time_base * rate
        numbered = [
            (round_ratio((packet.pts - start_pts) * scale.numerator, scale.denominator), packet.is_keyframe)
            for packet in scan.packets
            if packet.pts is not None and packet.has_picture
        ]
        counts = Counter(number for number, _ in numbered)
        first_key = next((number for number, is_keyframe in numbered if is_keyframe), None)
        last = max(counts, default=-1)
        frames = self.timeline.frames
        counted = f"DALI will expect {expected_frames} frames and the file has {frames}"
        count_cause = self._cause("truncated", "edit-list", "header-count", "variable-rate") or "header-count"

        if expected_frames < self._span_frames and not self._pads:
            yield self._predict(
                "refused", f"its {expected_frames} frames are too few for one clip", "too-short"
            )
        if first_key is None or first_key > 0:
            where = (
                "no packet is a keyframe"
                if first_key is None
                else f"its first keyframe is number {first_key}"
            )
            message = f"{where}, so a clip from the start fails to seek and later ones are shifted{proviso}"
            yield self._predict("refused", message, self._cause("no-leading-keyframe", "late-start"), 0)
        if expected_frames - 1 > last:
            asked = self._first_asked(range(last + 1, expected_frames), expected_frames)
            message = f"{counted}; it waits for ever for frame {last + 1}{self._only_if(asked)}{proviso}"
            yield self._predict("hang", message, count_cause, last + 1)
        elif expected_frames < frames and expected_frames - 1 < last:
            yield self._predict(
                "frame-count", f"{counted}; the last ones are never read{proviso}", count_cause
            )

        timing_cause = self._cause("lost-keyframe", "repeated-timestamps", "truncated", "variable-rate")
        present = sorted(number for number in counts if number >= max(first_key or 0, 0))
        gaps = [range(low + 1, min(high, expected_frames)) for low, high in pairwise(present)]
        if gaps := [gap for gap in gaps if gap]:
            yield self._gap(gaps, expected_frames, last, timing_cause, proviso)
        if shared := sorted(n for n, count in counts.items() if count > 1 and 0 <= n < expected_frames):
            message = (
                f"two frames get the same number at {count_of(len(shared), 'place')}, first at {shared[0]}; "
                f"one is dropped and later indices shift{proviso}"
            )
            yield self._predict("wrong-frame", message, timing_cause, shared[0])

    def _gap(
        self, gaps: list[range], expected_frames: int, last: int, cause: str | None, proviso: str
    ) -> Finding:
        asked = next((n for gap in gaps if (n := self._first_asked(gap, expected_frames)) is not None), None)
        number = gaps[0][0] if asked is None else asked
        if self.release < _GAP_RAISES_SINCE:
            code, result = "hang", "before 1.16 it waits for that frame for ever"
        elif number >= last - _FLUSHED_FRAMES:
            code, result = "wrong-frame", "so near the end it raises nothing and leaves frames unwritten"
        else:
            code, result = "refused", 'it raises "past the expected one"'
        missing = count_of(sum(map(len, gaps)), "number")
        message = (
            f"no frame gets the number {number} ({missing} missing); {result}{self._only_if(asked)}{proviso}"
        )
        return self._predict(code, message, cause, number)

    @property
    def _span_frames(self) -> int:
        return 1 + (self.settings.sequence_length - 1) * self.settings.stride

    @property
    def _pads(self) -> bool:
        return bool(self.settings.loader_options.get("pad_sequences"))

    def _first_asked(self, numbers: range, expected_frames: int) -> int | None:
        """The first of these frame numbers that a sample of the user's reader includes."""
        length, stride = self.settings.sequence_length, self.settings.stride
        step = self.settings.loader_options.get("step")
        step = step if isinstance(step, int) and step > 0 else length * stride
        last_start = expected_frames - (1 if self._pads else self._span_frames)
        for number in numbers[: step + self._span_frames]:  # the pattern repeats after that
            starts = range(number, max(-1, number - self._span_frames), -stride)
            if any(start % step == 0 and start <= last_start for start in starts):
                return number
        return None

    def _only_if(self, asked: int | None) -> str:
        other_settings = (
            "another step or stride" if self._pads else "pad_sequences=True, or another step or stride"
        )
        return "" if asked is not None else f", but only with {other_settings}"

    def _cause(self, *codes: str) -> str | None:
        return next((code for code in codes if code in self.trait_codes), None)

    def _predict(self, code: str, message: str, cause: str | None, index: int | None = None) -> Finding:
        return Finding(
            code=code,
            severity="warning",
            basis="predicted",
            loader=self.target.loader_id,
            stage="forecast",
            index=index,
            cause=cause,
            message=f"fn.readers.video {self.target.version}: {message}",
        )
