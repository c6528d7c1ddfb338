"""Tie a loader's failure to the trait of the file that explains it."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from vidcheck.checks.traits.predictions.legacy_reader import Outlook
from vidcheck.checks.traits.risks import DAMAGE, OF_COUNT, OF_OPENING, OF_READING, OF_TIMES
from vidcheck.checks.traits.timing import Timeline
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.failures import Failure
from vidcheck.loaders.registry import RATE_ERROR
from vidcheck.loaders.releases import version_of
from vidcheck.results.catalogue import LOADER_RELEASE
from vidcheck.results.records import Finding

# For each failure that is observed, the predictions that would account for it.
_PREDICTED_AS = {"loader-error": ("refused",), "dropped-keyframe": ("wrong-frame",), "crash": ("hang",)}


def with_cause(
    finding: Finding, traits: Sequence[Finding], outlook: Outlook, failures: Sequence[Failure]
) -> Finding:
    """Return a loader's finding with the trait that explains it, if the file has one that could.

    `outlook` is what would have been predicted of that loader, and `failures` are its failed calls.
    """
    if finding.cause is not None or finding.stage is None:
        return finding
    is_rate_refusal = any(one.refuses_rate and one.stage == finding.stage for one in failures)
    if is_rate_refusal and finding.code == "loader-error" and outlook.rate_refusal:
        message = f'while opening: "{RATE_ERROR}", as {outlook.rate_refusal}'
        return replace(finding, cause=outlook.findings[0].cause, message=message)
    # The last frame's duration misleads a seek only if it moves a frame's number, which its index then names.
    present = {one.code for one in traits if one.code != "last-frame-duration" or one.index is not None}
    if present.isdisjoint(DAMAGE):
        for predicted in outlook.findings:
            if predicted.code in _PREDICTED_AS.get(finding.code, [finding.code]):
                return replace(finding, cause=predicted.cause)
    return replace(finding, cause=next((code for code in _possible_causes(finding) if code in present), None))


def with_gpu_cause(
    finding: Finding,
    loader: LoaderFacts,
    timeline: Timeline,
    traits: Sequence[Finding],
    wrong_indices: Collection[int],
) -> Finding:
    """Return a finding with its cause, if that lies in NVDEC's limits or in a release's use of NVDEC.

    `wrong_indices` are those of all wrong pictures at the finding's stage.
    """
    entry, version = loader.spec.loader, loader.info.version
    if finding.cause is not None or not entry.uses_nvdec or loader.info.device != "gpu":
        return finding
    if finding.code == "unsupported" and any(trait.code == "nvdec-format" for trait in traits):
        return replace(finding, cause="nvdec-format")
    is_old = version is not None and version_of(version) < version_of(entry.drains_decoder_since)
    if (
        not is_old
        or finding.code not in ("wrong-frame", "pixels-diverge")
        or finding.index not in wrong_indices
    ):
        return finding
    if min(wrong_indices) < timeline.frames - timeline.frames_after_last_packet:
        return finding
    message = (
        f"{finding.message}; DALI {version} has a bug that loses the last frame after B-frames, so upgrade it"
    )
    return replace(finding, cause=LOADER_RELEASE, message=message)


def _possible_causes(finding: Finding) -> tuple[str, ...]:
    if finding.code == "unsupported":
        return ()
    if finding.code == "frame-count":
        return OF_COUNT
    if finding.code == "wrong-time":
        return OF_TIMES
    if finding.stage == "sample" and finding.code == "loader-error":  # one call counts, opens and reads
        return (*OF_COUNT, *OF_READING)
    return OF_OPENING if finding.stage == "open" else OF_READING
