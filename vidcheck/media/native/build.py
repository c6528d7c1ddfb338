"""Compile pictures.c. The build hook runs this file by itself, so it imports nothing of vidcheck."""

import hashlib
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).with_name("pictures.c")


def library_path() -> Path:
    """Return where the library is built. Its name has the source's digest, so no stale one is found."""
    return SOURCE.with_name(f"pictures-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]}.so")


def compile_library(output: Path, more_flags: Sequence[str] = ()) -> None:
    """Compile with $CC or cc. Raises OSError if there is none, and CalledProcessError if it fails."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-std=c99", "-O3", "-fPIC", "-shared", *more_flags]
    # A running vidcheck may have the library mapped, so it is replaced and not overwritten.
    partial = output.with_suffix(f".{os.getpid()}.so")
    subprocess.run([*compiler, *flags, "-o", str(partial), str(SOURCE)], check=True)
    partial.replace(output)
