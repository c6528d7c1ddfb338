"""Whose fault a failed call is: the video's, a missing codec's, or the machine's."""

import errno
import os
import re
import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from vidcheck.loaders.diagnoses import join_command
from vidcheck.loaders.registry import RATE_ERROR, Library
from vidcheck.system.process import ProcessDiedError, ProcessOverdueError

FAILURE_CODES = {"hang": "hang", "crash": "crash", "unsupported": "unsupported", "error": "loader-error"}

_MACHINE_ERRNOS = frozenset(
    {
        errno.EIO,
        errno.ESTALE,
        errno.ENOMEM,
        errno.ENOSPC,
        errno.EMFILE,
        errno.ENFILE,
        errno.ENOTCONN,
        errno.ETIMEDOUT,
    }
)
# A GPU that is full, or taken by another process. Either may pass.
_SHORTAGE_TEXTS = re.compile(
    r"CUDA allocation failed|NVJPEG_STATUS_ALLOCATOR_FAILURE|cudaErrorMemoryAllocation|bytes on device"
    r"|CUDA[ _](error:? ?_?)?out[ _]of[ _]memory|cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE",
    re.IGNORECASE,
)
_MACHINE_TEXTS = re.compile(
    r"out[ _]of[ _]memory|bad_alloc|can(no|')t allocate|Stale file handle"
    r"|CUDA is not available|libcuda\.so|libnvcuvid\.so|CUDA_ERROR_(NO_DEVICE|ECC)"
    r"|cudaError(NoDevice|ECC)|GPU is lost|fallen off the bus",
    re.IGNORECASE,
)
_CUDA_TEXTS = re.compile(r"CUDA|cudaError|cuvid|NVJPEG_STATUS")
# What libraries wrap round the reason for an error.
_WRAPPING = re.compile(
    r"Critical error.*?encountered:|(Stacktrace|Stack trace|C\+\+ context|Current pipeline object"
    r"|Exception raised from).*"
    r"|\[[^\]]*(:\d+| @ 0x\w+|@[\d.]+)\]|global \S+:\d+|/\S+\.(cc|cpp|h):\d+:|Assert on \".*?\" failed:",
    re.DOTALL,
)
_MAX_REASON_CHARACTERS = 300


class LoaderUnavailableError(Exception):
    """The loader cannot run. It `is_absent` if it is not installed, and `may_pass` if the GPU is full."""

    def __init__(self, reason: str, *, is_absent: bool = False, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.is_absent, self.may_pass = is_absent, may_pass


@dataclass
class LoaderFailedError(Exception):
    """A call into the loader did not return what it should."""

    how: Literal["hang", "crash", "error"]
    text: str
    output_tail: str = ""
    kind: str | None = None
    errno: int | None = None
    exit_code: int | None = None

    @classmethod
    def of_lost_process(cls, error: Exception, output_tail: str) -> Self:
        if isinstance(error, ProcessDiedError):
            return cls("crash", str(error), output_tail, exit_code=error.exit_code)
        if isinstance(error, ProcessOverdueError):
            return cls("hang", str(error), output_tail)
        return cls("error", str(error), output_tail, kind="memory")


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A failure is a failed call into the loader, once it is known whose fault it is."""

    # "machine" is for what says nothing of the video: memory, a lost GPU, storage.
    how: Literal["hang", "crash", "error", "unsupported", "machine"]
    stage: str
    index: int | None = None
    text: str
    setting: str | None = None  # one that it needs, and that the user did not give
    repeats: bool | None = None
    is_shortage: bool = False  # of the GPU, so that waiting may help
    refuses_rate: bool = False  # `fn.readers.video` takes the frame rate for variable


class StatedReason(NamedTuple):
    cause: str
    line: str  # in the loader's own words


def stated_reason(said: str, cause_texts: Mapping[str, str], scratch_dir: str) -> StatedReason | None:
    found = (
        (cause, line) for line in said.splitlines() for text, cause in cause_texts.items() if text in line
    )
    return next((StatedReason(cause, reason_of(line, scratch_dir)) for cause, line in found), None)


def _remove_video_name(said: str, path: str, marks: re.Pattern[str]) -> str:
    """Return a loader's text without those parts of the video's path that `marks` would match.

    A video's name is often in an error, and must not be taken for the loader's words.
    """
    name = os.path.basename(path)
    for part in (path, os.path.realpath(path), name, os.path.splitext(name)[0], *path.split("/")):
        if marks.search(part) and not marks.fullmatch(part):
            said = said.replace(part, "").replace(repr(part)[1:-1], "").replace(ascii(part)[1:-1], "")
    return said


def is_cuda_error(text: str, path: str) -> bool:
    """Say whether a loader's error comes from CUDA.

    Such an error can outlast its exception, and fail every later call in the process.
    """
    return bool(_CUDA_TEXTS.search(_remove_video_name(text, path, _CUDA_TEXTS)))


def _is_machine_fault(error: LoaderFailedError, path: str) -> bool:
    """Say whether a call failed for want of memory, storage or a GPU."""
    if error.kind == "memory" or error.errno in _MACHINE_ERRNOS:
        return True
    said = error.output_tail[-2000:] if error.how == "crash" else error.text
    return bool(_MACHINE_TEXTS.search(_remove_video_name(said, path, _MACHINE_TEXTS)))


def classify(
    error: LoaderFailedError,
    stage: str,
    index: int | None,
    unsupported_texts: Sequence[str],
    path: str,
    scratch_dir: str,
) -> Failure:
    text = reason_of(error.text, scratch_dir)
    if error.how == "hang":
        return Failure(how="hang", stage=stage, index=index, text=text)
    if error.exit_code == -signal.SIGKILL:
        text = "its process was killed from outside, as happens when memory runs out"
        return Failure(how="machine", stage=stage, index=index, text=text)
    # DALI's readers only print why they skip a file.
    if _SHORTAGE_TEXTS.search(
        _remove_video_name(f"{error.text}\n{error.output_tail}", path, _SHORTAGE_TEXTS)
    ):
        text = f"the GPU is full or busy, which says nothing of the video; use fewer --jobs: {text}"
        return Failure(how="machine", stage=stage, index=index, text=text, is_shortage=True)
    if _is_machine_fault(error, path):
        return Failure(
            how="machine", stage=stage, index=index, text=f"the machine failed, not the video: {text}"
        )
    if error.how == "error" and unsupported_texts:
        marks = re.compile("|".join(map(re.escape, unsupported_texts)))
        for line in f"{error.text}\n{error.output_tail}".splitlines():
            if marks.search(_remove_video_name(line, path, marks)):
                return Failure(how="unsupported", stage=stage, index=index, text=reason_of(line, scratch_dir))
    last_words = error.output_tail.strip().partition("Fatal Python error")[0].splitlines()[-1:]
    # When a file does not open, the error is often general and the reason was printed.
    if last_words and (error.how == "crash" or stage == "open"):
        text += f" (it printed: {reason_of(last_words[0], scratch_dir)})"
    return Failure(how=error.how, stage=stage, index=index, text=text, refuses_rate=RATE_ERROR in text)


def explain_failed_start(
    error: LoaderFailedError, library: Library | None, python: str, scratch_dir: str
) -> str:
    """Return why a loader did not start and, where its library is known, the command that mends it."""
    printed = error.output_tail.strip().splitlines()[-1:] if error.how == "crash" else []
    reason = reason_of("; ".join([error.text, *printed]), scratch_dir)
    if library is None:
        return reason
    whole = f"{error.text}\n{error.output_tail}"  # the line that gives the cause is often far down
    known = library.explain_import_failure(whole) if library.explain_import_failure else None
    if error.kind == "not-installed":
        command = f"{{pip}} {library.distribution}"
    elif known:
        reason, command = known
    elif re.search(r"_ARRAY_API|multiarray failed to import|compiled using NumPy 1", whole):
        reason, command = f"it was built for NumPy 1: {reason}", "{pip} 'numpy<2'"
    else:
        command = f"{{pip}} {library.distribution} --force-reinstall"
    return join_command(reason, command.format(pip=f"{shlex.quote(python)} -m pip install"))


def reason_of(text: str, scratch_dir: str | None = None) -> str:
    """Reduce a loader's error to one short line that is the same from run to run."""
    text = _WRAPPING.sub(" ", text)
    if scratch_dir is not None:
        text = re.sub(re.escape(scratch_dir) + r"/[\w.-]*", "<video>", text)
    line = " ".join(text.split())
    return line if len(line) <= _MAX_REASON_CHARACTERS else line[: _MAX_REASON_CHARACTERS - 1] + "…"
