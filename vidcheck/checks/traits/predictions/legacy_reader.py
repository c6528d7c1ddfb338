"""Predict from the packets what `fn.readers.video` will do, by the rules that its source follows.

It never counts packets. It expects duration times rate frames, numbers each picture by its timestamp, and
waits without a timeout for the number that it wants.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.checks.traits.predictions.numbering import Numbering, expected_frames
from vidcheck.checks.traits.predictions.nvdec import why_nvdec_refuses
from vidcheck.checks.traits.timing import Timeline
from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.loaders.releases import version_of
from vidcheck.media.scan import NAL_CODECS
from vidcheck.results.records import Finding
from vidcheck.results.settings import Forecast, Settings
from vidcheck.system.wording import count_of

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
_ENDLESS_REWIND_RAISES_SINCE = (1, 33)
_EVERY_REWIND_ENDS_SINCE = (1, 44)  # which also made an end before the first picture an error
RELEASES_THAT_ENDED_HANGS = (_GAP_RAISES_SINCE, _REWINDS_TO_IDR_SINCE)
_REPORTED_A_PACKET_LATE = ("h264", "hevc", "mpeg4")


class Outlook(NamedTuple):
    """What one release of the reader will do with one video."""

    findings: list[Finding]
    rate_refusal: str | None = None  # why it will not even open the file. That is then the first finding


def outlook_for(timeline: Timeline, trait_codes: set[str], target: Forecast, settings: Settings) -> Outlook:
    return _Forecaster(timeline, trait_codes, target, version_of(target.version).release, settings).outlook()


@dataclass
class _Forecaster:
    timeline: Timeline
    trait_codes: set[str]
    target: Forecast
    release: tuple[int, ...]
    settings: Settings

    def outlook(self) -> Outlook:
        scan = self.timeline.scan
        if self.release < _CODECS_SINCE.get(scan.codec, (99, 0)):
            return Outlook([self._predict("unsupported", f"it does not decode {scan.codec}", "nvdec-format")])
        if reason := why_nvdec_refuses(scan):
            return Outlook([self._predict("unsupported", reason, "nvdec-format")])
        once_open, evidence = list(self._predict_reading()), self._sign_of_variable_rate()
        if evidence is None:
            return Outlook(once_open)
        remedy = "turns this test off, but is not enough" if once_open else "is enough for this file"
        refusal = f"it takes the rate for variable: {evidence}; skip_vfr_check=True {remedy}"
        cause = self._choose_cause(
            *("lost-keyframe", "truncated", "variable-rate", "no-frame-rate", "last-frame-duration"),
            *("rounded-timestamps", "timestamp-jitter", "repeated-timestamps", "header-count"),
        )
        proviso = ", once skip_vfr_check=True lets the file in"
        later = [replace(finding, message=finding.message + proviso) for finding in once_open]
        return Outlook([self._predict("refused", refusal, cause), *later], refusal)

    def _sign_of_variable_rate(self) -> str | None:
        """Return why the reader takes the rate for variable, if it does. It tests the first packet alone."""
        scan, rate = self.timeline.scan, self.timeline.scan.rate_from_header
        if self.settings.loader_options.get("skip_vfr_check"):
            return None
        if rate is None or not scan.states_rate:
            return "the header states no rate"
        first_seconds = scan.packets[0].duration_pts * scan.time_base
        if first_seconds * rate == 1:
            return None
        first_ms, mean_ms = float(first_seconds) * 1000, 1000 / float(rate)
        return f"the first packet lasts {first_ms:.4g} ms and the mean is {mean_ms:.6g} ms"

    def _predict_reading(self) -> Iterator[Finding]:
        scan, expected = self.timeline.scan, expected_frames(self.timeline)
        later_keys = [place for place, packet in enumerate(scan.packets) if place and packet.is_keyframe]
        if scan.container == "avi" and scan.codec in NAL_CODECS and later_keys and expected:
            yield from self._predict_numbers_from_zero(later_keys[0], expected)
        elif self.timeline.lacks_timestamps:
            message = "it numbers frames by their timestamps and finds none, so it may hang or shift frames"
            yield self._predict("unpredictable", message, "missing-timestamps")
        elif expected is None or scan.rate_from_header is None:
            message = "it counts frames from the header's duration and rate, and the header lacks them"
            yield self._predict(
                "unpredictable", message, self._choose_cause("no-frame-rate") or "header-count"
            )
        else:
            numbering = Numbering(self.timeline, scan.rate_from_header)
            yield from self._predict_start(numbering)
            yield from self._predict_count(numbering, expected)
            yield from self._predict_numbering(numbering, expected)
        yield from self._predict_decoding()

    def _predict_numbers_from_zero(self, keyframe: int, expected: int) -> Iterator[Finding]:
        """Yield the failures on packets without timestamps, which NVDEC numbers from 0 after each seek."""
        why = "the packets have no timestamps, so after a seek it takes the keyframe for frame 0"
        message = f"{why}; a clip from keyframe {keyframe} on comes too late, or it waits for ever for it"
        if keyframe + self._span_frames > expected and not self._pads:
            message += self._describe_condition(None)
        yield self._predict("hang", message, "missing-timestamps", keyframe)
        if 2 * keyframe + self._span_frames <= expected:
            message = f"{why}, and index {keyframe} gives frame {2 * keyframe}"
            yield self._predict("wrong-frame", message, "missing-timestamps", keyframe)

    def _predict_start(self, numbering: Numbering) -> Iterator[Finding]:
        """Yield the failures of a clip from frame 0, which needs a keyframe at which NVDEC starts."""
        scan, first_key = self.timeline.scan, numbering.first_key
        at_start = [(number, packet) for number, packet in numbering.keyframes if number <= 0]
        if first_key is None or not at_start:
            where = (
                "no packet is a keyframe"
                if first_key is None
                else f"its first keyframe is number {first_key}"
            )
            cause = self._choose_cause("no-leading-keyframe", "late-start")
            yield self._predict("refused", f"{where}, so a clip from the start fails to seek", cause, 0)
            if scan.container == "mov" and not scan.packets[0].is_keyframe:
                message = "after a clip that reached the end, that seek leaves it there, waiting for ever"
                yield self._predict("hang", message, cause, 0)
        elif scan.container == "mpegts" and (scan.packets[0].dts or 0) < (scan.start_pts or 0):
            message = "with B-frames, a seek to the start of MPEG-TS lands past the keyframe, and it raises"
            yield self._predict("refused", message, "no-seek-index", 0)
        elif scan.codec == "h264" and all(packet.is_non_idr_keyframe for _, packet in at_start):
            yield from self._predict_start_without_idr(at_start[-1][0])

    def _predict_start_without_idr(self, keyframe_number: int) -> Iterator[Finding]:
        # It takes -1 for "no keyframe yet", and so never sees that it is back at the start.
        raises = keyframe_number != -1 and self.release >= _ENDLESS_REWIND_RAISES_SINCE
        why = "NVDEC starts only at an IDR, and there is none at or before frame 0"
        if raises:
            yield self._predict("refused", f'{why}: "Decoding not started"', "non-idr-keyframe", 0)
        if not raises or self.release < _EVERY_REWIND_ENDS_SINCE:
            yield self._predict("hang", f"{why}, so it can rewind for ever", "non-idr-keyframe", 0)

    def _predict_count(self, numbering: Numbering, expected: int) -> Iterator[Finding]:
        frames, last = self.timeline.frames, numbering.last
        counted = f"DALI will expect {expected} frames and the file has {frames}"
        cause = self._choose_cause(
            "truncated", "edit-list", "no-leading-keyframe", "header-count", "variable-rate"
        )
        cause = cause or self._choose_cause("last-frame-duration") or "header-count"
        has_own_clips = self.settings.has_own_sequence_length or self.settings.stride > 1
        if has_own_clips and expected < self._span_frames and not self._pads:
            message = f"with {count_of(expected, 'frame')} it gives not one clip"
            yield self._predict("refused", message, "too-short")
        if expected - 1 > last:
            asked = self._first_asked(range(last + 1, expected), expected)
            why = counted if expected != frames else f"the last of its {frames} frames gets the number {last}"
            message = f"{why}; it waits for ever for frame {last + 1}{self._describe_condition(asked)}"
            yield self._predict("hang", message, cause, last + 1)
        if expected != frames:
            unread = "; the last ones are never read" if expected <= last else ""
            yield self._predict("frame-count", counted + unread, cause)

    def _predict_numbering(self, numbering: Numbering, expected: int) -> Iterator[Finding]:
        cause = self._choose_cause(
            "lost-keyframe", "repeated-timestamps", "truncated", "variable-rate", "last-frame-duration"
        )
        if gaps := numbering.gaps(expected):
            yield self._predict_gap(
                gaps, expected, numbering.last, cause or self._choose_cause("header-count")
            )
        elif "lost-keyframe" in self.trait_codes:
            message = 'the frames that need the lost keyframe give no picture: "past the expected one"'
            yield self._predict("refused", message, "lost-keyframe")
        # A stride can step over a gap, and padding makes a clip of any length.
        span_frames = 1 if self.settings.stride > 1 or self._pads else min(self._span_frames, expected)
        if shift := numbering.first_shift(expected, span_frames):
            message = "it numbers frames by their timestamps, so index {} gives frame {}".format(*shift)
            cause = cause or self._choose_cause("no-leading-keyframe", "late-start", "edit-list")
            yield self._predict("wrong-frame", message, cause, shift[0])

    def _predict_gap(self, gaps: list[range], expected: int, last: int, cause: str | None) -> Finding:
        asked = next((n for gap in gaps if (n := self._first_asked(gap, expected)) is not None), None)
        number = gaps[0][0] if asked is None else asked
        if self.release < _GAP_RAISES_SINCE:
            code, result = "hang", "before 1.16 it waits for that frame for ever"
        elif number >= last - self.timeline.scan.reordered_frames - 1:
            # The last frames leave the decoder only at the end, where no status is checked.
            code, result = "wrong-frame", "so near the end it raises nothing and leaves frames unwritten"
        else:
            code, result = "refused", 'it raises "past the expected one"'
        missing = count_of(sum(map(len, gaps)), "number")
        result += self._describe_condition(asked)
        message = f"no frame gets the number {number} ({missing} missing); {result}"
        return self._predict(code, message, cause, number)

    def _predict_decoding(self) -> Iterator[Finding]:
        scan = self.timeline.scan
        if "interlaced" in self.trait_codes:
            yield self._predict("refused", "it raises an error on an interlaced picture", "interlaced")
        if scan.ends_in_cut_packet and scan.container == "mov" and scan.codec in NAL_CODECS:
            yield self._predict("refused", "it raises an error on the packet that is cut off", "truncated")
        is_all_held_back = (
            scan.codec in _REPORTED_A_PACKET_LATE and len(scan.packets) <= 1 + scan.reordered_frames
        )
        if is_all_held_back and self.release >= _EVERY_REWIND_ENDS_SINCE:
            message = 'the file ends before the decoder shows a picture: "Decoding not started"'
            yield self._predict("refused", message, "too-short")
        if "non-idr-keyframe" in self.trait_codes:
            yield from self._predict_non_idr_seeks()
        if len(scan.sizes) > 1:
            yield self._predict(
                "hang", "it waits for ever in a clip across the change of size", "size-change"
            )
        elif scan.sizes[0][1] % 2:
            yield self._predict(
                "pixels-diverge", "at an odd height it reads the colours a row off", "odd-size"
            )

    def _predict_non_idr_seeks(self) -> Iterator[Finding]:
        scan = self.timeline.scan
        has_open_gops = scan.codec == "h264" and scan.reordered_frames > 0
        if self.release < _REWINDS_TO_IDR_SINCE:
            count = sum(packet.is_non_idr_keyframe for packet in scan.packets)
            message = f"before 1.14, a seek to a non-IDR keyframe can wait for ever, and the file has {count}"
            yield self._predict("hang", message, "non-idr-keyframe")
        elif has_open_gops and _ENDLESS_REWIND_RAISES_SINCE <= self.release < _EVERY_REWIND_ENDS_SINCE:
            message = "before 1.44, its rewind from an open GOP can come back to the same keyframe for ever"
            yield self._predict("hang", message, "non-idr-keyframe")

    @property
    def _span_frames(self) -> int:
        return 1 + (self.settings.sequence_length - 1) * self.settings.stride

    @property
    def _pads(self) -> bool:
        return bool(self.settings.loader_options.get("pad_sequences"))

    def _first_asked(self, numbers: range, expected: int) -> int | None:
        """Return the first of these frame numbers that a sample of the user's reader includes."""
        length, stride = self.settings.sequence_length, self.settings.stride
        step = self.settings.loader_options.get("step")
        step = step if isinstance(step, int) and step > 0 else length * stride
        last_start = expected - (1 if self._pads else self._span_frames)
        for number in numbers[: step + self._span_frames]:  # the pattern repeats after that
            starts = range(number, max(-1, number - self._span_frames), -stride)
            if any(start % step == 0 and start <= last_start for start in starts):
                return number
        return None

    def _describe_condition(self, asked: int | None) -> str:
        other_settings = (
            "another step or stride" if self._pads else "pad_sequences=True, or another step or stride"
        )
        return "" if asked is not None else f", but only with {other_settings}"

    def _choose_cause(self, *codes: str) -> str | None:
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
            message=f"{FORECAST_LOADER} {self.target.version}: {message}",
        )
