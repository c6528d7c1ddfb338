"""Tie a loader's failure to the trait of the file that explains it."""

from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.results.records import Finding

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


def with_cause(finding: Finding, traits: Sequence[Finding]) -> Finding:
    """The cause stays None where the file has nothing that could explain the failure."""
    if finding.cause is not None or finding.stage is None:
        return finding
    candidates: tuple[str, ...]
    if finding.code == "unsupported":
        candidates = ()
    elif finding.code == "frame-count":
        candidates = _OF_COUNT
    else:
        candidates = _OF_OPENING if finding.stage == "open" else _OF_READING
    present = {trait.code for trait in traits}
    return replace(finding, cause=next((code for code in candidates if code in present), None))
