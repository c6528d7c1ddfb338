"""What is unusual about a file, and what is damaged in it, whatever the loader."""

from collections.abc import Iterator

from msgspec.structs import replace

from vidcheck.checks.traits.encoding import encoded_size
from vidcheck.checks.traits.predictions.nvdec import resizing_for_nvdec, why_nvdec_refuses
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.reference import ReferenceFacts
from vidcheck.media.scan import NAL_CODECS, Scan
from vidcheck.media.tags import AS_STORED
from vidcheck.results.records import Finding, Severity
from vidcheck.results.settings import Settings
from vidcheck.system.wording import count_of

_INDEXED_CONTAINERS = ("mov", "matroska", "avi", "mxf", "asf", "nut")


def find_traits(timeline: Timeline, reference: ReferenceFacts | None, settings: Settings) -> list[Finding]:
    """Return a finding for each trait and each damage. `reference` is None if the video was only scanned."""
    frames = timeline.frames if reference is None else reference.frames
    findings = [
        *_find_damage(timeline, reference),
        *_find_keyframe_traits(timeline),
        *_find_timing_traits(timeline, frames),
        *_find_picture_traits(timeline.scan, reference),
    ]
    span_frames = 1 + (settings.sequence_length - 1) * settings.stride
    if frames < span_frames and not settings.takes_short_videos:
        message = f"it has {count_of(frames, 'frame')} and a clip needs {span_frames}"
        severity: Severity = "warning" if settings.has_own_sequence_length else "note"
        findings.append(Finding(code="too-short", severity=severity, stage="scan", message=message))
    return findings


def _note(code: str, message: str, index: int | None = None) -> Finding:
    return Finding(code=code, severity="note", stage="scan", index=index, message=message)


def _find_damage(timeline: Timeline, reference: ReferenceFacts | None) -> Iterator[Finding]:
    truncation = _find_truncation(timeline, reference)
    damage = reference.damage if reference else {}
    if truncation:
        yield truncation
        if reference:  # the cut packet fails to decode, which is no second fault
            damage = {index: text for index, text in damage.items() if index < reference.frames - 4}
    if damage:
        index = min(damage)
        message = (
            f"decoding fails at {count_of(len(damage), 'place')}, first near frame {index}: {damage[index]}"
        )
        if timeline.scan.unread_indices:
            message += f"; {timeline.scan.demuxer_damage}"
        yield Finding(
            code="corrupt-frames", severity="error", stage="reference", index=index, message=message
        )
    elif not truncation:
        yield from _find_skipped_frames(timeline, reference)


def _find_truncation(timeline: Timeline, reference: ReferenceFacts | None) -> Finding | None:
    scan = timeline.scan
    if not scan.is_cut_short:
        return None
    promised = scan.frames_from_header or timeline.frames_from_duration
    # A Matroska or AVI file that lost only its trailing index still has every frame.
    if scan.container in ("matroska", "avi") and promised and promised <= len(scan.packets):
        return None
    left = len(scan.packets) if reference is None else reference.frames
    of_promised = f" of {promised}" if promised and promised > left else ""
    message = f"the file ends early, after {left}{of_promised} frames"
    return Finding(code="truncated", severity="error", stage="scan", index=left, message=message)


def _find_skipped_frames(timeline: Timeline, reference: ReferenceFacts | None) -> Iterator[Finding]:
    """Yield findings for frames that are gone from the middle, though the decoder reports no error."""
    if damage := timeline.scan.demuxer_damage:
        message = f"the container is damaged, and the frames there are skipped: {damage}"
        yield Finding(code="corrupt-frames", severity="error", stage="scan", message=message)
        return
    lost = list(_find_lost_keyframe(timeline, reference))
    yield from lost
    if reference and reference.gaps and all(finding.basis == "predicted" for finding in lost):
        index = reference.gaps[0]
        message = (
            f"a frame that others refer to is missing at {count_of(len(reference.gaps), 'place')}, "
            f"first near frame {index}, which spoils the pictures that follow"
        )
        yield Finding(
            code="corrupt-frames", severity="error", stage="reference", index=index, message=message
        )


def _find_lost_keyframe(timeline: Timeline, reference: ReferenceFacts | None) -> Iterator[Finding]:
    scan = timeline.scan
    # Elsewhere a packet without a frame is normal: a second field, or a frame that is never shown.
    if reference and scan.codec in NAL_CODECS and not reference.interlaced and not timeline.lacks_timestamps:
        decoded = {stamp for stamp in reference.timestamps if stamp is not None}
        first = min(decoded, default=0)
        lost = [stamp for stamp in timeline.stamps if stamp > first and stamp not in decoded]
        if lost and len(decoded) + len(lost) <= timeline.frames and None not in reference.timestamps:
            index = sum(stamp < lost[0] for stamp in decoded)
            message = (
                f"from frame {index}, {count_of(len(lost), 'packet')} give no picture: their keyframe is gone"
            )
            yield Finding(
                code="lost-keyframe", severity="error", stage="reference", index=index, message=message
            )
            return
    if (hole := timeline.likely_lost_keyframe_index()) is not None:
        message = f"one frame is missing before frame {hole}, just where a keyframe is due"
        yield Finding(
            code="lost-keyframe",
            severity="warning",
            basis="predicted",
            stage="scan",
            index=hole,
            message=message,
        )


def _find_keyframe_traits(timeline: Timeline) -> Iterator[Finding]:
    packets = timeline.scan.packets
    first_key = next((place for place, packet in enumerate(packets) if packet.is_keyframe), None)
    if first_key is None:
        yield _note("no-leading-keyframe", "no packet is marked as a keyframe")
    elif first_key:
        yield _note("no-leading-keyframe", f"the first keyframe comes after {count_of(first_key, 'packet')}")
    if non_idr := sum(packet.is_non_idr_keyframe for packet in packets):
        keyframes = sum(packet.is_keyframe for packet in packets)
        yield _note("non-idr-keyframe", f"{non_idr} of {keyframes} keyframes are not IDR")
    if hidden := sum(packet.is_hidden for packet in timeline.scan.decodable_packets):
        yield _note("edit-list", f"an edit list hides {hidden} of {len(packets)} frames")
    if invisible := sum(packet.has_invisible_frame for packet in packets):
        yield _note(
            "invisible-frames", f"{invisible} of {len(packets)} packets hold a frame that is never shown"
        )
    if empty := timeline.scan.metadata_packets:
        yield _note("pictureless-packets", f"there is no picture in {empty} of {len(packets)} packets")
    if timeline.scan.container not in _INDEXED_CONTAINERS:
        yield _note("no-seek-index", f"its container ({timeline.scan.container}) has no index of frames")


def _find_timing_traits(timeline: Timeline, frames: int) -> Iterator[Finding]:
    scan = timeline.scan
    stated = scan.frames_from_header or timeline.frames_from_duration
    if stated is None:
        yield _note("header-count", f"the header states no length, and the file has {frames} frames")
    elif stated != frames:
        origin = "the header states" if scan.frames_from_header else "the header's duration and rate give"
        yield _note("header-count", f"{origin} {stated} frames and the file has {frames}")
    if stated and not scan.frames_from_header and scan.container in _INDEXED_CONTAINERS:
        missing = "frame count" if scan.duration_pts else "frame count or duration"
        yield _note("no-frame-count", f"the stream states no {missing}")
    if timeline.lacks_timestamps:
        yield _note("missing-timestamps", "the container does not say when every frame is shown")
    if repeated := timeline.repeated_indices:
        message = f"the timestamp of the frame before is repeated {count_of(len(repeated), 'time')}"
        yield _note("repeated-timestamps", message, repeated[0])
    yield from _find_rate_traits(timeline)
    if timeline.start_seconds > float(timeline.usual_step * scan.time_base) / 2:
        yield _note("late-start", f"the first frame is at {timeline.start_seconds:.3f} s, not at 0")


def _find_rate_traits(timeline: Timeline) -> Iterator[Finding]:
    """Yield the reasons why a frame does not last just as long as the header's rate says."""
    scan = timeline.scan
    if index := next(iter(timeline.irregular_indices), None) or timeline.drift_index:
        yield _note("variable-rate", f"frames are {_describe_steps(timeline)} apart", index)
        return
    if not scan.states_rate:
        yield _note("no-frame-rate", "the header states no frame rate")
        return
    last_pts = timeline.odd_last_duration_pts
    if last_pts is not None:
        last_ms, usual_ms = (float(pts * scan.time_base) * 1000 for pts in (last_pts, timeline.usual_step))
        message = (
            f"the last frame lasts {last_ms:.4g} ms and the others {usual_ms:.4g}, "
            f"so the header's rate is {float(scan.rate_from_header or 0):.5g}"
        )
        yield _note("last-frame-duration", message, timeline.first_misnumbered_index)
    ticks = 1 / (scan.rate_from_header * scan.time_base) if scan.rate_from_header else None
    is_uneven = len({step for step in timeline.steps if step}) > 1
    is_rounding = timeline.rounding_pts is not None or bool(timeline.repeated_indices)
    if is_uneven and not is_rounding:
        yield _note(
            "timestamp-jitter", f"the rate is steady, but frames are {_describe_steps(timeline)} apart"
        )
    elif ticks and ticks.denominator > 1 and (is_uneven or last_pts is None):
        message = (
            f"a frame lasts {float(ticks):.6g} ticks of its clock ({scan.time_base} s), so times are rounded"
        )
        yield _note("rounded-timestamps", message)
    elif is_uneven:
        yield _note(
            "rounded-timestamps", f"frames are {_describe_steps(timeline)} apart, as times were rounded"
        )


def _describe_steps(timeline: Timeline) -> str:
    """Return the shortest and the longest step in milliseconds, with as many decimals as tell them apart."""
    steps = [step for step in timeline.steps if step]
    shortest, longest = (float(step * timeline.scan.time_base) * 1000 for step in (min(steps), max(steps)))
    decimals = 0 if longest - shortest >= 1 else 3
    return f"{shortest:.{decimals}f} to {longest:.{decimals}f} ms"


def _find_picture_traits(scan: Scan, reference: ReferenceFacts | None) -> Iterator[Finding]:
    changes = reference.size_changes if reference else [(None, *size) for size in scan.sizes]
    if len(changes) > 1:
        (_, width, height), (index, new_width, new_height) = changes[:2]
        yield _note(
            "size-change", f"the size changes from {width}x{height} to {new_width}x{new_height}", index
        )
    width, height = scan.sizes[0]
    if width % 2 or height % 2:
        yield _note("odd-size", f"its size, {width}x{height}, is odd")
    if scan.tags.interlaced or (reference and reference.interlaced):
        yield _note("interlaced", "the pictures are interlaced")
    if scan.tags.orientation != AS_STORED:
        yield _note("rotation", f"a player shows it {scan.tags.orientation}")
    if scan.other_stream_indices:
        streams = len(scan.other_stream_indices) + 1
        yield _note(
            "several-video-streams", f"of {streams} video streams, FFmpeg prefers #{scan.stream_index}"
        )
    if scan.bit_depth > 8:
        yield _note(
            "high-bit-depth", f"it has {scan.bit_depth} bits, which loaders round to 8 in their own ways"
        )
    if scan.tags.is_hdr:
        yield _note("hdr", "it is HDR, which some loaders tone-map and others do not")
    if reason := why_nvdec_refuses(scan):
        finding, size = _note("nvdec-format", reason), encoded_size(scan)
        if remedy := resizing_for_nvdec(*size):
            finding = replace(finding, message=f"{reason}; {remedy}", unfit_size=size)
        yield finding
