"""Which traits of a file can bring about which kind of failure. Reports read this, and load no decoder."""

DAMAGE = ("truncated", "corrupt-frames", "lost-keyframe")
_HIDDEN_FRAMES = ("edit-list", "no-leading-keyframe")
_TIMING = ("missing-timestamps", "repeated-timestamps", "variable-rate")

# For each kind of failure, the traits that can bring it about, the most likely first.
OF_COUNT = (
    *DAMAGE,
    *_HIDDEN_FRAMES,
    "invisible-frames",
    "pictureless-packets",
    "header-count",
    *_TIMING,
    "no-seek-index",
)
OF_TIMES = (
    *DAMAGE,
    "variable-rate",
    "repeated-timestamps",
    "last-frame-duration",
    *_HIDDEN_FRAMES,
    "no-frame-rate",
    "missing-timestamps",
    "header-count",
)
OF_OPENING = (
    *DAMAGE,
    "no-leading-keyframe",
    "missing-timestamps",
    "no-seek-index",
    "header-count",
    "edit-list",
)
OF_READING = (
    *DAMAGE,
    *_HIDDEN_FRAMES,
    "missing-timestamps",
    "no-seek-index",
    "size-change",
    "non-idr-keyframe",
    "invisible-frames",
    "pictureless-packets",
    "repeated-timestamps",
    "variable-rate",
    "last-frame-duration",
    "header-count",
    "late-start",
    "interlaced",
)

# Traits that call for more probes, and for a decode under `--suspects`.
RISKY_TRAITS = frozenset(OF_READING)
