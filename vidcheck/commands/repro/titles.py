"""The title of a bug report, in the words of the library that it is for."""

import re

from vidcheck.commands.repro.faults import ObservedFault, error_words

_SYMPTOMS = {
    "hang": "hangs",
    "crash": "crashes the process",
    "wrong-frame": "returns the wrong frame",
    "wrong-time": "gives wrong timestamps",
    "frame-count": "gives the wrong number of frames",
    "pixels-diverge": "returns a corrupted frame",
    "wrong-matrix": "ignores the video's colour matrix",
    "wrong-range": "ignores the video's colour range",
    "rotation-ignored": "ignores the video's rotation",
}
_WHEN = {"open": " on opening a video", "order": " in a sequential read", "probe": " after a seek"}
_VIDEOS = {
    "edit-list": "an edit list",
    "non-idr-keyframe": "open GOPs",
    "no-leading-keyframe": "no keyframe at its start",
    "variable-rate": "a variable frame rate",
    "missing-timestamps": "no timestamps",
    "repeated-timestamps": "repeated timestamps",
    "header-count": "a wrong frame count in its header",
    "size-change": "a change of resolution",
    "no-seek-index": "no seek index",
}


def title_of(fault: ObservedFault, error_text: str) -> str:
    """Return one line with the release, the operator and the symptom. `error_text` must be redacted."""
    finding, loader = fault.finding, fault.run.loader
    assert loader.spec.loader.library is not None
    symptom = _SYMPTOMS.get(finding.code) or _describe_error(error_text)
    when = "" if finding.code == "frame-count" else _WHEN.get(finding.stage or "", "")
    video = f" (video with {_VIDEOS[finding.cause]})" if finding.cause in _VIDEOS else ""
    release = f"{loader.spec.loader.library.title} {loader.info.version}"
    return f"{release}: {loader.spec.loader.operator} {symptom}{when}{video}"


def _describe_error(text: str) -> str:
    kind = re.match(r"(\w+): ", text)
    # DALI puts the condition of a failed assertion before what it has to say.
    words = " ".join(error_words(re.sub(r'^.*Assert on ".*?" failed: ', "", text)))
    return f"raises {kind[1] if kind else 'an error'}" + (f" '{words}'" if words else "")
