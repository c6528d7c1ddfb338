"""Drive vidcheck as a user does, and read what it says."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import pytest
from fork_server import SERVER_VARIABLES, ForkedProcess, running_server
from left_out import LEFT_OUT

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_videos"
SHARED = ROOT.parent / "shared"
STAND_INS = Path(__file__).with_name("stand_ins.py")
# Such as "@2.4.0", for the GPU tests. By default they take the installed DALI.
DALI_RELEASE = os.environ.get("VIDCHECK_TEST_DALI", "")
VIDCHECK = [sys.executable, "-m", "vidcheck"]
# Coverage follows new Pythons only.
NEVER_FORKS = os.environ.get("VIDCHECK_TEST_FORKS") == "0" or "COVERAGE_PROCESS_START" in os.environ
# How the variables begin that a fork would get too late. /proc shows the mark only as a process started.
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "MALLOC_", "OPENBLAS_", "VIDCHECK_TEST_MARK")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def records(self):
        records = {line["path"]: line for line in self.lines}
        assert len(records) == len(self.lines), "a path came twice"
        return records

    @property
    def record(self):
        (only,) = self.lines
        return only


def words(arguments):
    return [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in arguments]


def needs(*loaders):
    """Skips the test if one of them has no wheel for this Python."""
    if lacking := [
        name for name in LEFT_OUT if any(re.match(rf"{name}(-\w+)?$", loader) for loader in loaders)
    ]:
        pytest.skip(f"{lacking[0]} was left out")


def vidcheck(*arguments, env=None, input=None, in_new_python=False, **options):
    """Runs the command in a fork that has done its imports, unless the test needs a new Python."""
    takes_the_default_loader = arguments[0] in ("check", "inspect", "doctor") and "--loader" not in arguments
    needs(*words(arguments), *["dali"] * takes_the_default_loader)
    command, variables = [*VIDCHECK, *words(arguments)], {**os.environ, **(env or {})}
    if in_new_python or not _can_fork(command, variables, options):
        start = subprocess.Popen
    else:
        start = functools.partial(ForkedProcess, running_server()[0])
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=variables, **options) as process:
        try:
            out, err = process.communicate(input, timeout=3000)
        except BaseException:
            process.kill()
            raise
    outcome = Outcome(process.returncode, os.fsdecode(out), os.fsdecode(err))
    assert "Traceback" not in outcome.err, outcome.err
    return outcome


def _can_fork(command, variables, options):
    if NEVER_FORKS or "--ray" in command or options.keys() - {"cwd"}:
        return False
    changed = {name for name, _ in variables.items() ^ SERVER_VARIABLES.items()}
    return not any(name.startswith(READ_AT_START) for name in changed)


@contextmanager
def started(command, **options):
    """A process to send signals to. It is killed if the test fails, and not waited for."""

    def heed_ctrl_c():  # A suite that a shell starts with `&` inherits SIGINT as ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **options) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise


def check(*arguments, loaders=(), **options):
    flags = [word for loader in loaders for word in ("--loader", loader)]
    return vidcheck("check", "--format", "jsonl", *flags, *arguments, **options)


def stand_in(name):
    return f"{STAND_INS}:{name}"


def findings(record, code=None, loader=None):
    """A stand-in may be named by its class alone."""
    return [
        finding
        for finding in record["findings"]
        if code in (None, finding["code"]) and (loader is None or _is_named(finding["loader"], loader))
    ]


def finding(record, code, loader=None):
    found = findings(record, code, loader)
    assert found, f"no {code} among {record['findings']}"
    return found[0]


def codes(record, severity=None):
    return {found["code"] for found in record["findings"] if severity in (None, found["severity"])}


def result(record, loader):
    (only,) = (entry for entry in record["loaders"] if _is_named(entry["id"], loader))
    return only


def _is_named(loader_id, name):
    return loader_id is not None and (loader_id == name or loader_id.endswith(f":{name}"))


def with_ffmpeg(folder, script):
    """An environment whose ffmpeg is this shell script, with the real one as $REAL."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin/ffmpeg").write_text(f'#!/bin/bash\n[ "$1" = -version ] && exec $REAL -version\n{script}\n')
    (folder / "bin/ffmpeg").chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "REAL": shutil.which("ffmpeg")}


def wait_until(condition, seconds=90):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def processes_marked(mark, running=""):
    """The live processes that inherited VIDCHECK_TEST_MARK with this value."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            is_marked = f"VIDCHECK_TEST_MARK={mark}".encode() in (folder / "environ").read_bytes().split(
                b"\0"
            )
            if is_marked and running.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def snapshot(folder):
    return {path: path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}


def barcodes(path):
    """The index that each frame shows along its bottom edge."""
    with av.open(str(path)) as container:
        pictures = (frame.to_ndarray(format="gray") for frame in container.decode(video=0))
        rows = [picture[-4, len(picture[0]) // 20 :: len(picture[0]) // 10][:10] for picture in pictures]
    return [sum(int(cell > 128) << bit for bit, cell in enumerate(row)) for row in rows]
