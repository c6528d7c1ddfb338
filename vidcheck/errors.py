"""What stops a command, and what stops the check of one item. The latter ends as a finding."""

import errno
import re


class UsageError(ValueError):
    """The request makes no sense as given. The command line exits with 2."""


class QuestionError(UsageError):
    """The command needs an answer from the user. Each argument is a line of what it asks."""


class CannotCheckError(RuntimeError):
    """The machine cannot do what was asked. The command line exits with 3."""


class BadFileError(Exception):
    """The file is at fault. `code` is the finding."""

    def __init__(self, code: str, message: str, is_out_of_reach: bool = False) -> None:
        super().__init__(code, message, is_out_of_reach)
        self.code, self._message = code, message
        self.is_out_of_reach = is_out_of_reach  # so its content may well be whole

    def __str__(self) -> str:
        return self._message


class SourceChangedError(Exception):
    """A file of the corpus does not hold the bytes that were checked."""


class OverLimitError(Exception):
    """The item is past one of vidcheck's own limits, or needs what is not installed."""


def no_permission() -> BadFileError:
    """Return the error for a file that the user may not read."""
    return BadFileError("unreadable", "no permission to read it", is_out_of_reach=True)


def told_plainly(error: Exception) -> str:
    """Return an error's text, in plainer words where the system's own do not say what to do."""
    if isinstance(error, OSError) and error.errno == errno.EMFILE:
        return "too many files are open; raise `ulimit -n`, or use fewer --jobs"
    return "out of memory" if isinstance(error, MemoryError) else without_errno(str(error))


def without_errno(text: str) -> str:
    """Return a text without the "[Errno 2]" that Python puts before the system's own words."""
    return re.sub(r"\[Errno -?\d+\] ", "", text)


class NoPlanError(Exception):
    """No command can make of a video what is asked. The message says why."""
