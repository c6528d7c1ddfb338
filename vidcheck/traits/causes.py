"""Tie a loader's failure to the trait of the file that explains it."""

from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.loaders.failures import Failure
from vidcheck.loaders.registry import RATE_ERROR
from vidcheck.results.records import Finding
from vidcheck.traits.predictions.legacy_reader import Outlook

_DAMAGE = ("truncated", "corrupt-frames", "lost-keyframe")
_HIDDEN_FRAMES = ("edit-list", "no-leading-keyframe")
_TIMING = ("missing-timestamps", "repeated-timestamps", "variable-rate")

# For each kind of failure, the traits that can bring it about, the most likely first.
_OF_COUNT = (*_DAMAGE, *_HIDDEN_FRAMES, "invisible-frames", "header-count", *_TIMING, "no-seek-index")
_OF_OPENING = (
    *_DAMAGE,
    "no-leading-keyframe",
    "missing-timestamps",
    "no-seek-index",
    "header-count",
    "edit-list",
)
_OF_READING = (
    *_DAMAGE,
    *_HIDDEN_FRAMES,
    "missing-timestamps",
    "no-seek-index",
    "size-change",
    "non-idr-keyframe",
    "invisible-frames",
    "repeated-timestamps",
    "variable-rate",
    "header-count",
    "late-start",
    "interlaced",
)

# Traits that call for more probes, and for a decode under `--suspects`.
RISKY_TRAITS = frozenset(_OF_READING)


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
    present = {trait.code for trait in traits}
    if present.isdisjoint(_DAMAGE):
        for predicted in outlook.findings:
            if predicted.code in _PREDICTED_AS.get(finding.code, [finding.code]):
                return replace(finding, cause=predicted.cause)
    return replace(finding, cause=next((code for code in _possible_causes(finding) if code in present), None))


def _possible_causes(finding: Finding) -> tuple[str, ...]:
    if finding.code == "unsupported":
        return ()
    if finding.code == "frame-count":
        return _OF_COUNT
    return _OF_OPENING if finding.stage == "open" else _OF_READING
