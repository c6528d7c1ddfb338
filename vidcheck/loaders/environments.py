"""Cached virtual environments. One is built under another name and renamed, so it is whole or absent."""

import contextlib
import fcntl
import importlib.metadata
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import venv
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import platformdirs
import xxhash
from packaging.requirements import Requirement
from packaging.version import Version

from vidcheck.child.inventory import is_installed
from vidcheck.loaders.registry import Library
from vidcheck.system.process import TiedProcess

CACHE_VARIABLE = "VIDCHECK_CACHE_DIR"

_PROGRESS = re.compile(
    r"(Downloading|Using cached) .*\d\d\.\d ?Mi?B|Installing collected packages|Installed .*"
)
_REASON = re.compile(r"[\w.]*error\b|cause(d by)?:", re.IGNORECASE)
_MAX_REASON_CHARACTERS = 700
_PIP_INSTALL = ("install", "--disable-pip-version-check", "--no-input", "--no-compile")
# DALI 2.0 pins dm-tree to a release without a wheel for Python 3.14, and runs as well with the next.
_UNPINNED = ("dm-tree",) if sys.version_info >= (3, 14) else ()


class InstallError(Exception):
    """An environment could not be built. The message holds the installer's own reason."""


def isolated_variables() -> dict[str, str]:
    """Return our environment variables, less those that would bring our packages into another Python."""
    return {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")}


def requirements_of(library: Library, version: str, driver_cuda_major: int | None = None) -> list[str]:
    """Return what to install so that this release runs. The library itself comes first."""
    release = Version(version)
    own, *others = (
        library.pins(release, driver_cuda_major) if library.pins else [f"{library.distribution}=={version}"]
    )
    return [own, "numpy<2" if release < Version(library.numpy2_since) else "numpy", *others]


def interpreter_with(requirements: Sequence[str], say: Callable[[str], None]) -> str:
    """Return the Python of an environment with these requirements.

    The environment is built if the cache lacks it. Raises InstallError.
    """
    cache = Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("vidcheck")).absolute()
    identity = xxhash.xxh32_hexdigest(
        os.fsencode("\0".join([*requirements, os.path.realpath(sys.executable)]))
    )
    home = cache / "environments" / (re.sub(r"[^\w.]+", "-", requirements[0]) + f"-{identity}")
    python = home / "bin" / "python"
    try:
        if not python.exists():
            home.parent.mkdir(parents=True, exist_ok=True)
            with _lock_for_building(home, say):
                if not python.exists():
                    say(f"Installing {', '.join(requirements)} into {home}; this happens once.")
                    _build_environment(home, requirements, say)
    except OSError as error:
        raise InstallError(f"no environment can be made in {cache} ({CACHE_VARIABLE}): {error}") from None
    return str(python)


@contextlib.contextmanager
def _lock_for_building(home: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Wait until no other process is building this environment, and remove what killed builds left.

    This saves a second download. Nothing depends on it where a network file system has no locks.
    """
    with open(home.with_name(f".{home.name}.lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another vidcheck to install {home.name}.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError:
            yield
            return
        for abandoned in home.parent.glob(f"{_partial_prefix(home)}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield


def _partial_prefix(home: Path) -> str:
    return f".{home.name}.{socket.gethostname()}.partial-"


def install(python: str, requirements: Sequence[str], say: Callable[[str], None], scratch: str) -> None:
    """Install the requirements into the environment of this Python. Raises InstallError."""
    if is_installed("pip"):  # first, since it is the one that knows a company's mirror from pip.conf
        installer = [sys.executable, "-m", "pip", "--python", python, *_PIP_INSTALL]
    elif uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--python", python]
    else:
        _run_installer([python, "-m", "ensurepip"], scratch, say)
        installer = [python, "-m", "pip", *_PIP_INSTALL]
    # The loader comes first and alone, so that what it asks for can be read and its outdated pins lifted.
    loader, *others = requirements
    _run_installer([*installer, "--no-deps", loader], scratch, say)
    folders = [str(folder) for folder in Path(python).parent.parent.glob("lib/python*/site-packages")]
    (installed,) = importlib.metadata.distributions(name=Requirement(loader).name, path=folders)
    if needs := [*others, *filter(None, map(_as_installable, installed.requires or ()))]:
        _run_installer([*installer, *needs], scratch, say)


def _as_installable(text: str) -> str | None:
    requirement = Requirement(text)
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return None
    return requirement.name if requirement.name in _UNPINNED else text


def _build_environment(home: Path, requirements: Sequence[str], say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix=_partial_prefix(home), dir=home.parent) as scratch:
        partial = Path(scratch, "environment")
        venv.create(partial, symlinks=True)
        install(str(partial / "bin" / "python"), requirements, say, scratch)
        if not (home / "bin" / "python").exists():
            shutil.rmtree(home, ignore_errors=True)  # its interpreter was removed
        try:
            partial.rename(home)
        except OSError:
            if not (home / "bin" / "python").exists():  # else another machine was quicker
                raise


def _run_installer(command: Sequence[str], scratch: str, say: Callable[[str], None]) -> None:
    variables = {**isolated_variables(), "TMPDIR": scratch}
    installer = TiedProcess(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=variables, cwd=scratch
    )
    assert installer.popen.stdout is not None
    last_lines: deque[str] = deque(maxlen=40)
    with contextlib.closing(installer), installer.popen.stdout as output:
        for line in (data.decode(errors="replace").strip() for data in output):
            last_lines.append(line)
            if step := _PROGRESS.match(line):
                say("  " + re.sub(r"\S+://\S+/", "", step[0]).replace("(", ""))
        exit_code = installer.wait()
        if exit_code:
            errors = [line for line in last_lines if _REASON.match(line)]
            reason = " ".join([line for line in errors if "Ignored" not in line] or list(last_lines)[-6:])
            raise InstallError(f"it cannot be installed: {reason[:_MAX_REASON_CHARACTERS]}")
