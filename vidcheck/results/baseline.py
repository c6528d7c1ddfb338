"""The baseline file: what each loader did with each video, in a form that is stable from run to run."""

import json
from pathlib import Path

import msgspec

from vidcheck.errors import UsageError
from vidcheck.results.run_folder import refuse_if_newer
from vidcheck.system.encoding import from_json
from vidcheck.system.files import write_atomically

FORMAT = 1


class KnownFault(msgspec.Struct, frozen=True, omit_defaults=True):
    code: str
    stage: str | None = None
    index: int | None = None
    count: int | None = None


class PixelProfile(msgspec.Struct, frozen=True, kw_only=True):
    """What is kept of a loader's right frames of one video, to compare another release's with. In levels."""

    frames: int  # from the first
    mean_rgb: tuple[float, float, float]
    # The root mean square distance from the reference, converted accurately, unless the sizes differ.
    from_reference: float | None
    # That of the frame which is furthest from the fitted conversion, unless the video has a wrong frame.
    from_own_conversion: float | None


class Behaviour(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One loader on one video. No checksum of a wrong frame is in it."""

    checked: bool
    outcome: str | None = None
    version: str | None = None
    device: str | None = None
    gpu: str | None = None
    file_digest: str | None = None
    frames: int | None = None
    frames_declared: int | None = None
    frames_decoded: int | None = None
    pixels_digest: str | None = None
    conversion: str | None = None
    faults: tuple[KnownFault, ...] = ()
    extent: str | None = None
    pixels: PixelProfile | None = None
    # It fails in another way from run to run, so its faults are the kinds that were seen, at any index.
    unstable: bool = False


Baseline = dict[str, dict[str, Behaviour]]  # by relative path, then by loader id


class _Version(msgspec.Struct):
    vidcheck_baseline: int


class _File(_Version):
    videos: Baseline


def read_baseline(path: Path) -> Baseline:
    try:
        data = path.read_bytes()
        refuse_if_newer(from_json(data, _Version).vidcheck_baseline, FORMAT, path)
        return from_json(data, _File).videos
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"the baseline {path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{path} is not a vidcheck baseline: {error}") from None


def write_baseline(path: Path, baseline: Baseline) -> None:
    ordered = {name: dict(sorted(baseline[name].items())) for name in sorted(baseline)}
    text = json.dumps(msgspec.to_builtins(_File(FORMAT, ordered)), indent=1, ensure_ascii=False)
    # A byte that is not UTF-8 becomes JSON's own escape for its surrogate.
    write_atomically(path, text.encode(errors="backslashreplace") + b"\n")
