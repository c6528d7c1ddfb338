"""Causes that show in how a loader fails. They come before any guess from the file's traits."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.media.interleaving import count_other_packets
from vidcheck.media.opening import ReportProgress
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding

_MAX_OTHER_PACKETS = 512  # after which OpenCV 4.6 takes the video for ended, and prints nothing
_PROBED_SECONDS = 5  # of a file, in which FFmpeg looks for each stream's format
_MAX_HELD_FRAMES = 32  # in a decoder: 16 to be reordered, and one in each of 16 threads


def with_seen_cause(
    findings: Sequence[Finding], run: LoaderRun, traits: Sequence[Finding], beat: ReportProgress
) -> list[Finding]:
    """Return a loader's findings, with the cause that its failure shows on each that has none yet."""
    unexplained = [one for one in findings if one.stage and not one.cause and not one.is_loaders_own]
    present = {trait.code for trait in traits}
    if not unexplained or any(map(is_damage, present)):
        return list(findings)
    if _lacks_frame_count(run, present):
        cause, evidence = "no-frame-count", ""
    elif packets := _other_packets_at_early_end(run, beat):
        cause, evidence = "sparse-video", f"; it stops at {packets:,} packets of other streams in a row"
    elif _sound_hides_the_pictures(run):
        cause, evidence = "late-start", ""
    else:
        return list(findings)

    def explained(finding: Finding) -> Finding:
        is_count = finding.code == "frame-count" and finding.stage == "order"
        return replace(finding, cause=cause, message=finding.message + (evidence if is_count else ""))

    return [explained(one) if one in unexplained and one.code != "unsupported" else one for one in findings]


def _lacks_frame_count(run: LoaderRun, trait_codes: Collection[str]) -> bool:
    """Return whether the loader goes by the stream's count of frames, and the stream states none."""
    if "no-frame-count" not in trait_codes:
        return False
    # A sampler that raises declares nothing, but one that reads through PyAV has only that count to go by.
    samples_by_pyav = (run.loader.info.backend or "").startswith("pyav")
    has_raised = any((failure.how, failure.stage) == ("error", "sample") for failure in run.failures)
    return run.frames_declared == 0 or (samples_by_pyav and has_raised)


def _sound_hides_the_pictures(run: LoaderRun) -> bool:
    """Return whether the loader failed to open a file whose pictures start after FFmpeg stops looking."""
    if not any(failure.stage == "open" for failure in run.failures):
        return False
    first_seconds = Timeline(run.scan).start_seconds
    return any(first_seconds - audio.start_seconds > _PROBED_SECONDS for audio in run.scan.audio)


def _other_packets_at_early_end(run: LoaderRun, beat: ReportProgress) -> int | None:
    """Return the length of the long run of other streams' packets at which the read ended early, if any."""
    delivered = len(run.in_order.delivered)
    ended_early = run.reached_end and run.options.sampling is None and delivered < run.reference.frames
    if not ended_early or run.scan.stream_count == 1:
        return None
    hidden = len(run.scan.packets) - len(run.scan.shown_packets)
    counts = count_other_packets(run.path, run.scan.stream_index, beat)
    longest = max(counts[delivered : delivered + hidden + _MAX_HELD_FRAMES + 1], default=0)
    return longest if longest > _MAX_OTHER_PACKETS else None
