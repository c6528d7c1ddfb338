"""Whose fault a failed call is: the video's, a missing codec's, or the machine's."""

import errno
import re
import signal
from collections.abc import Sequence

from vidcheck.judging.observation import Failure
from vidcheck.workers.loader_process import LoaderFailedError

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
_MACHINE_TEXTS = re.compile(
    r"out[ _]of[ _]memory|bad_alloc|can(no|')t allocate|cudaErrorMemoryAllocation|Stale file handle"
    r"|CUDA is not available|libcuda\.so|libnvcuvid\.so|CUDA_ERROR_(NO_DEVICE|ECC|DEVICE_UNAVAILABLE)"
    r"|cudaError(NoDevice|DevicesUnavailable|ECC)|GPU is lost|fallen off the bus",
    re.IGNORECASE,
)
# What libraries wrap round the reason for an error.
_WRAPPING = re.compile(
    r"Critical error.*?encountered:|(Stacktrace|Stack trace|C\+\+ context|Current pipeline object"
    r"|Exception raised from).*"
    r"|\[[^\]]*(:\d+| @ 0x\w+)\]|/\S+\.(cc|cpp|h):\d+:|Assert on \".*?\" failed:",
    re.DOTALL,
)
_MAX_REASON_CHARACTERS = 300


def classify(
    error: LoaderFailedError,
    stage: str,
    index: int | None,
    unsupported_texts: Sequence[str],
    scratch_dir: str,
) -> Failure:
    text = reason_of(error.text, scratch_dir)
    if error.how == "hang":
        return Failure(how="hang", stage=stage, index=index, text=text)
    if error.exit_code == -signal.SIGKILL:
        text = "its process was killed from outside, as happens when memory runs out"
        return Failure(how="machine", stage=stage, index=index, text=text)
    said = error.chatter[-2000:] if error.how == "crash" else error.text
    if error.kind == "memory" or error.errno in _MACHINE_ERRNOS or _MACHINE_TEXTS.search(said):
        return Failure(
            how="machine", stage=stage, index=index, text=f"the machine failed, not the video: {text}"
        )
    if error.how == "error":
        for line in f"{error.text}\n{error.chatter}".splitlines():
            if any(mark in line for mark in unsupported_texts):
                return Failure(how="unsupported", stage=stage, index=index, text=reason_of(line, scratch_dir))
    last_words = error.chatter.strip().partition("Fatal Python error")[0].splitlines()[-1:]
    # When a file does not open, the error is often general and the reason was printed.
    if last_words and (error.how == "crash" or stage == "open"):
        text += f" (it printed: {reason_of(last_words[0], scratch_dir)})"
    return Failure(how=error.how, stage=stage, index=index, text=text)


def reason_of(text: str, scratch_dir: str) -> str:
    """One short line, the same from run to run."""
    text = re.sub(re.escape(scratch_dir) + r"/[\w.-]*", "<video>", _WRAPPING.sub(" ", text))
    line = " ".join(text.split())
    return line if len(line) <= _MAX_REASON_CHARACTERS else line[: _MAX_REASON_CHARACTERS - 1] + "…"
