"""Tie a loader's failure to the trait of the file that explains it."""

from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.results.records import Finding
from vidcheck.traits.forecast import RATE_REFUSAL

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


_RATE_ERROR = "Variable frame rate videos are unsupported"
# For each failure that is observed, the predictions that would account for it.
_PREDICTED_AS = {"loader-error": ("refused",), "dropped-keyframe": ("wrong-frame",), "crash": ("hang",)}


def with_cause(finding: Finding, traits: Sequence[Finding], forecast: Sequence[Finding] = ()) -> Finding:
    """The cause stays None where the file has nothing that could explain the failure.

    `forecast` is what would have been predicted of this loader, had it not run.
    """
    if finding.cause is not None or finding.stage is None:
        return finding
    present = {trait.code for trait in traits}
    for predicted in forecast:
        if _RATE_ERROR in finding.message and RATE_REFUSAL in predicted.message:
            reason = predicted.message[predicted.message.index(RATE_REFUSAL) :]
            return replace(
                finding, cause=predicted.cause, message=f'while opening: "{_RATE_ERROR}", as {reason}'
            )
        if predicted.code in _PREDICTED_AS.get(finding.code, [finding.code]) and present.isdisjoint(_DAMAGE):
            return replace(finding, cause=predicted.cause)
    candidates: tuple[str, ...]
    if finding.code == "unsupported":
        candidates = ()
    elif finding.code == "frame-count":
        candidates = _OF_COUNT
    else:
        candidates = _OF_OPENING if finding.stage == "open" else _OF_READING
    return replace(finding, cause=next((code for code in candidates if code in present), None))
