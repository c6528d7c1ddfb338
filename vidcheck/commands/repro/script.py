"""Write `repro.py` for a fault, and run it as its reader would."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import av
import jinja2

from vidcheck.checks.video.loader_run import LoaderRun, allowed_seconds
from vidcheck.child.adapters.dali_experimental import ExperimentalReader
from vidcheck.child.adapters.dali_legacy import LegacyReader
from vidcheck.child.adapters.dali_reader import DaliReader
from vidcheck.commands.repro.faults import ObservedFault, Reads
from vidcheck.loaders.environments import isolated_variables
from vidcheck.loaders.registry import DALI
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.media.opening import ReportProgress
from vidcheck.system.interpreters import modules_in
from vidcheck.system.process import TiedProcess

FAULT_SHOWN = 1  # a script's exit status

_READERS: dict[str, type[DaliReader]] = {"dali-reader": LegacyReader, "dali-experimental": ExperimentalReader}
_POLL_SECONDS = 0.2
_MAX_RUN_SECONDS = 1800  # the script's own watchdog starts only once it has imported the loader


class ScriptRun(NamedTuple):
    status: int | None  # None if it had to be stopped
    printed: str


class _Source(str):
    """Python source, which goes into a script without quotes."""

    def __repr__(self) -> str:
        return str(self)


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"python": repr, "keywords": _as_keywords}
    return environment


def write_script(
    fault: ObservedFault, reads: Reads, title: str, twin_name: str | None, words: list[str]
) -> str:
    """Return the script's source. `words` are those by which it knows the loader's error."""
    run, finding = fault.run, fault.finding
    spec, settings = run.loader.spec, run.settings
    options = {name: settings.loader_options[name] for name in run.loader.features.options}
    never_turns = spec.loader.library == DALI or spec.name == "pyav"
    is_unturned = any(warning.code == "rotation-ignored" for warning in run.in_order.warnings)
    values = {
        "title": title,
        "loader": spec.name,
        "backend": (run.loader.info.backend or "").partition(" ")[0],
        "code": finding.code,
        "way": reads.way,
        "probes": [list(probe) for probe in reads.probes],
        "repeats": reads.repeats,
        "twin_name": twin_name,
        "words": words,
        "options": options,
        "is_gpu": spec.device == "gpu",
        "turns": finding.code == "rotation-ignored" or not (never_turns or is_unturned),
        "timeout_seconds": max(
            1, round(allowed_seconds(run, run.reference.frames) / run.options.timeout_factor)
        ),
        "tolerance_seconds": settings.tolerance_seconds if settings.has_own_tolerance else None,
    }
    if spec.loader.library == DALI:
        values |= _dali_values(run, reads, options)
    name = "dali-reader" if spec.name in _READERS else spec.name
    return templates().get_template(f"{name}.py.jinja").render(values)


def _dali_values(run: LoaderRun, reads: Reads, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the adapter gives this release's operator, for a template."""
    known = run.loader.features.option_names
    arguments = {name: value for name, value in options.items() if name != "image_type"}
    if "dtype" in arguments:
        arguments["dtype"] = _Source(f"dali.types.{str(arguments['dtype']).rpartition('.')[2].upper()}")
    values: dict[str, Any] = {"options": arguments, "known": known}
    reader = _READERS.get(run.loader.spec.name)
    if reader is None:
        is_padded = arguments.get("last_sequence_policy") == "pad"
        return values | {"length": 1 if is_padded else run.settings.sequence_length}
    for name in ("sequence_length", "stride", "step", "enable_timestamps"):
        arguments.pop(name, None)
    if "file_list_include_preceding_frame" in known:
        arguments.setdefault("file_list_include_preceding_frame", False)
    if reads.way == "probes":
        clip = reads.probes[0]
        stride = clip[1] - clip[0] if clip[1:] else 1
        listing = {name: value for name, value in reader.frame_list_arguments.items() if name in known}
        span = reader.clip_span_frames(len(clip), stride)
        return values | {"length": len(clip), "stride": stride, "span": span, "listing": listing}
    padding, value = reader.padding
    is_padded = reads.way == "order" and run.options.padded and padding in known
    if is_padded:
        arguments |= {padding: value, "enable_timestamps": True}
    has_clips = is_padded or not run.options.padded
    return values | {"length": run.settings.sequence_length if has_clips else 1, "is_padded": is_padded}


def _as_keywords(arguments: Mapping[str, Any]) -> str:
    return "".join(f", {name}={value!r}" for name, value in arguments.items())


def run_script(source: str, video: str, spec: LoaderSpec, folder: Path, beat: ReportProgress) -> ScriptRun:
    """Run a script on a video, in the loader's interpreter. Its file goes into `folder`."""
    script = folder / "repro.py"
    script.write_text(source, encoding="utf-8")
    variables = isolated_variables() if spec.version_to_install else dict(os.environ)
    variables["TMPDIR"] = str(folder)  # a script that is ended does not clear up
    if not modules_in(spec.python, ["av"]):
        paths = [_lend_pyav(folder), variables.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [spec.python or sys.executable, str(script), video]
    with tempfile.TemporaryFile() as printed:
        process = TiedProcess(command, stdout=printed, stderr=subprocess.DEVNULL, env=variables)
        with contextlib.closing(process):
            status = _wait(process, beat)
        printed.seek(0)
        lines = printed.read().decode(errors="replace").splitlines()
    # A library may print anything of a video. Only the script's own lines are kept.
    return ScriptRun(status, "\n".join(line for line in lines if line.startswith(("expected:", "came:"))))


def _wait(process: TiedProcess, beat: ReportProgress) -> int | None:
    for _ in range(int(_MAX_RUN_SECONDS / _POLL_SECONDS)):
        beat("loader", None)
        if (exit_code := process.wait(_POLL_SECONDS)) is not None:
            return exit_code
    return None


def _lend_pyav(folder: Path) -> str:
    """Return a folder from which an environment without PyAV can import vidcheck's, and nothing else."""
    lent = folder / "lent"
    if not lent.exists():
        lent.mkdir()
        (lent / "av").symlink_to(Path(av.__file__).parent)
        (lent / "av.libs").symlink_to(Path(av.__file__).parent.with_name("av.libs"))
    return str(lent)
