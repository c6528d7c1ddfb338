"""Hold a video's sound against its pictures: by its packets in every check, and decoded if it is required.

Most readers join a track's samples end to end, and take the first to belong to the first picture.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vidcheck.checks.traits.timing import Timeline
from vidcheck.errors import BadFileError
from vidcheck.media.opening import ReportProgress
from vidcheck.media.sound import decode_track
from vidcheck.media.sound_packets import TrackPackets
from vidcheck.results.records import Finding, SoundTrack

IN_STEP_SECONDS = 0.045
# An ordinary track may lack its last packet. This is the longest of AAC's, at 8 kHz.
_MAX_LAST_PACKET_SECONDS = 0.128
_MAX_REORDER_SECONDS = 0.25  # by which B-frames put the last picture's decoding before its display
_ROUNDING_SECONDS = 0.002  # of a packet's two ends, in a container that counts milliseconds


class PictureSpan(NamedTuple):
    """When a video's pictures are shown, by the file's own clock."""

    start_seconds: float
    # When the last one is decoded. A cut without re-encoding ends every track at one decoding time.
    last_seconds: float
    end_seconds: float
    # An MP4 without an edit list starts every track's decoding at 0, so B-frames delay only its pictures.
    reorder_delay_seconds: float


class _Stretch(NamedTuple):
    """Samples that follow each other without a gap."""

    start_seconds: float | None
    lasts_seconds: float


class _Shift(NamedTuple):
    """How far joined samples are from their pictures."""

    early_seconds: float  # negative if they come late
    from_seconds: float  # where in the joined sound they first come too far


def picture_span(timeline: Timeline) -> PictureSpan:
    """Return when the first and the last picture are shown, by the packets."""
    scan = timeline.scan
    stamps = (timeline.lacks_timestamps and timeline.decoding_stamps) or timeline.stamps or [0]
    start, last = float(stamps[0] * scan.time_base), float(stamps[-1] * scan.time_base)
    first, delay = scan.packets[0], 0.0
    if scan.container == "mov" and first.dts == 0 and first.pts == stamps[0]:
        delay = start
    elif scan.container == "asf" and len(stamps) > scan.reordered_frames:  # which has only decoding times
        delay = float(stamps[scan.reordered_frames] * scan.time_base) - start
        start += delay
    end = max(last, start + (timeline.duration_seconds or 0))
    if (last_dts := scan.packets[-1].dts) is not None:
        last = min(last, max(float(last_dts * scan.time_base), last - _MAX_REORDER_SECONDS))
    return PictureSpan(start, last, end, delay)


def describe_sound(timeline: Timeline) -> tuple[SoundTrack, ...]:
    """Return what the packets say of each sound track."""
    if not timeline.scan.sound:
        return ()
    pictures = picture_span(timeline)
    return tuple(_describe_track(track, pictures) for track in timeline.scan.sound)


def _describe_track(track: TrackPackets, pictures: PictureSpan) -> SoundTrack:
    start, end = track.start_seconds, track.end_seconds
    if start is None or end is None:
        return SoundTrack(
            codec=track.codec, rate=track.rate, channels=track.channels, looks_short=track.is_empty
        )
    stretches, resumes = [], start
    for begins, lasts in track.gaps:
        stretches.append(_Stretch(resumes, begins - resumes))
        resumes = begins + lasts
    stretches.append(_Stretch(resumes, end - resumes))
    return SoundTrack(
        codec=track.codec,
        rate=track.rate,
        channels=track.channels,
        start_offset_seconds=_rounded(start - pictures.start_seconds),
        end_offset_seconds=_rounded(end - pictures.end_seconds),
        gaps=len(track.gaps),
        gap_seconds=_rounded(sum(lasts for _, lasts in track.gaps)),
        looks_short=_is_short(end, track, pictures),
        looks_out_of_step=_find_shift(stretches, track, pictures) is not None,
    )


def check_sound(path: str, timeline: Timeline, beat: ReportProgress) -> list[Finding]:
    """Decode every sound track, and return an error for each fault."""
    tracks, pictures = timeline.scan.sound, picture_span(timeline)
    if not tracks:
        return [_error("no-sound", "the file has no sound track")]
    findings = []
    for number, track in enumerate(tracks):
        # Phones add a track of spatial sound that only their own decoders know, and readers pass it over.
        if number > 0 and track.codec is None:
            continue
        which = f" (track {number + 1} of {len(tracks)})" if len(tracks) > 1 else ""
        for code, message in _find_faults(path, number, track, pictures, beat):
            findings.append(_error(code, message + which))
    return findings


def _find_faults(
    path: str, number: int, track: TrackPackets, pictures: PictureSpan, beat: ReportProgress
) -> Iterator[tuple[str, str]]:
    """Yield the code and the message of each fault of one track."""
    try:
        frames = decode_track(path, number, beat)
        stretches = [_Stretch(frame.time, frame.samples / frame.sample_rate) for frame in frames]
    except BadFileError as error:
        yield error.code, str(error)
        return
    if not stretches:
        yield "no-sound" if number == 0 else "sound-short", "its sound track holds no samples"
        return

    end = pictures.start_seconds
    for start, lasts in stretches:
        end = (end if start is None else start) + lasts
    if _is_short(end, track, pictures):
        heard, shown = end - pictures.start_seconds, pictures.end_seconds - pictures.start_seconds
        yield "sound-short", f"its sound ends at {heard:.2f} s, and its pictures at {shown:.2f} s"
    first_seconds, dropped_seconds = stretches[0].start_seconds, 0.0
    if first_seconds is not None and track.start_seconds is not None:
        dropped_seconds = min(max(first_seconds - track.start_seconds, 0), track.priming_seconds)
    if shift := _find_shift(stretches, track, pictures, dropped_seconds):
        yield "sound-out-of-step", _describe_shift(shift)


def _is_short(end_seconds: float, track: TrackPackets, pictures: PictureSpan) -> bool:
    """Return whether a track ends before the last picture, by more than its last packet explains."""
    allowed_seconds = IN_STEP_SECONDS + min(track.packet_seconds, _MAX_LAST_PACKET_SECONDS)
    return pictures.last_seconds - end_seconds > allowed_seconds


def _find_shift(
    stretches: Iterable[_Stretch], track: TrackPackets, pictures: PictureSpan, dropped_seconds: float = 0.0
) -> _Shift | None:
    """Return the furthest that the joined samples come from their pictures, or None if they stay in step.

    `dropped_seconds` is the priming that the decoder left out, though the file does not tell it to.
    """
    priming_seconds = track.priming_seconds - dropped_seconds
    earliest = IN_STEP_SECONDS + dropped_seconds
    latest = -IN_STEP_SECONDS - priming_seconds - pictures.reorder_delay_seconds
    shown_seconds = pictures.end_seconds - pictures.start_seconds
    joined_seconds, first_early, worst = 0.0, None, None
    for start, lasts in stretches:
        is_priming = joined_seconds + lasts <= priming_seconds + _ROUNDING_SECONDS
        if start is not None and not is_priming:
            due_seconds = start - pictures.start_seconds
            if min(due_seconds, joined_seconds) >= shown_seconds:
                break  # no picture goes with the rest
            early = due_seconds - joined_seconds
            if first_early is None:
                first_early = early
            is_out_of_step = not latest <= _rounded(early) <= earliest
            if is_out_of_step and worst is None:
                is_from_start = abs(early - first_early) <= _ROUNDING_SECONDS
                worst = _Shift(early, 0.0 if is_from_start else joined_seconds)
            elif is_out_of_step and worst is not None and abs(early) > abs(worst.early_seconds):
                worst = worst._replace(early_seconds=early)
        joined_seconds += lasts
    return worst


def _describe_shift(shift: _Shift) -> str:
    is_early = shift.early_seconds > 0
    if shift.from_seconds == 0:
        reason = f"its sound starts {'after' if is_early else 'before'} the first picture"
    else:
        fault = "has a gap or runs short" if is_early else "overlaps itself or runs long"
        reason = f"its sound {fault} at {shift.from_seconds:.2f} s"
    distance = f"{abs(shift.early_seconds) * 1000:,.0f} ms {'early' if is_early else 'late'}"
    return f"{reason}, so the joined samples come up to {distance}"


def _error(code: str, message: str) -> Finding:
    return Finding(code=code, severity="error", stage="sound", message=message)


def _rounded(seconds: float) -> float:
    """Round to microseconds, and give no negative zero."""
    return round(seconds, 6) + 0.0
