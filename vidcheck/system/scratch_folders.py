"""Folders in TMPDIR that the next run removes if their owner was killed.

Each holds `files`, for the owner's use, and a claim that the owner keeps locked. The kernel drops the lock
however the owner ends, and shows it to every pid namespace, which is not true of a process id.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import weakref
from pathlib import Path

_PREFIX = "vidcheck-"
_CLAIM = "vidcheck.lock"
_FILES = "files"
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class ScratchFolder:
    """An empty private folder at `path`. Making one first removes those that killed runs left."""

    def __init__(self) -> None:
        _remove_abandoned(tempfile.gettempdir())
        folder = tempfile.mkdtemp(prefix=_PREFIX)
        self.path = os.path.join(folder, _FILES)
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, folder)
            claim = stack.enter_context(open(os.path.join(folder, _CLAIM), "xb", buffering=0))
            # Written only once it is locked. On storage without locks it stays empty, and proves nothing.
            with contextlib.suppress(OSError):
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                claim.write(_claim_text(folder))
            os.mkdir(self.path)
            self._finalizer = weakref.finalize(self, _close_if_owner, os.getpid(), stack.pop_all())

    def close(self) -> None:
        """Remove the folder with all that is in it. A second call does nothing."""
        self._finalizer()


def _close_if_owner(owner_pid: int, cleanup: contextlib.ExitStack) -> None:
    """Remove a folder, unless this is a fork of its owner, who may still be using it."""
    if os.getpid() == owner_pid:
        cleanup.close()


def _claim_text(folder: str) -> bytes:
    """Return the text that names this very folder, as this running kernel has mounted it.

    Shared storage may keep locks apart for each host or mount, so a free lock says nothing of an owner
    elsewhere. A folder that someone has copied or renamed no longer matches its claim either.
    """
    status = os.lstat(folder)
    boot_id = _BOOT_ID.read_text().strip()
    return os.fsencode(f"{os.path.basename(folder)} {boot_id} {status.st_dev} {status.st_ino}\n")


def _remove_abandoned(parent: str) -> None:
    """Remove each scratch folder in `parent` whose owner is known to have ended."""
    with contextlib.suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and _is_abandoned(entry):
                _remove(entry.path)


def _is_abandoned(entry: os.DirEntry[str]) -> bool:
    """Say whether this is a folder of this user's, with a true claim that nobody has locked."""
    try:
        if not entry.is_dir(follow_symlinks=False) or entry.stat().st_uid != os.geteuid():
            return False
        expected = _claim_text(entry.path)
        descriptor = os.open(os.path.join(entry.path, _CLAIM), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if os.read(descriptor, len(expected) + 1) != expected:
                return False
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def _remove(folder: str) -> None:
    """Remove a scratch folder. The claim goes last, so the next run can finish a removal cut short."""
    files = os.path.join(folder, _FILES)
    shutil.rmtree(files, ignore_errors=True)
    if not os.path.lexists(files):
        with contextlib.suppress(OSError):
            Path(folder, _CLAIM).unlink(missing_ok=True)
            os.rmdir(folder)
