"""Copy items to local scratch while the ones before them are being checked."""

import contextlib
import threading
from concurrent.futures import CancelledError, Future, wait
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.results.records import Record
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import Item, LocalCopy, Member, RemoteVideo, Scratch, Unreadable
from vidcheck.system.scratch_folders import ScratchFolder

_POLL_SECONDS = 0.1


class Fetch(NamedTuple):
    task: CheckTask
    item: Future[Item]
    copy: contextlib.ExitStack  # closing it removes the copy


class Prefetcher:
    """Makes the copies. The pool takes two tasks for each worker, so that many exist at most."""

    def __init__(self) -> None:
        self._scratch = ScratchFolder()
        self._is_stopped = False
        self.archive_reader = ArchiveReader()  # for the pass that finds the members, too

    def begin(self, task: CheckTask) -> "Fetch | CheckTask":
        """Start to copy the task's item. Return the task as it is if the item is a local file."""
        if not isinstance(task.item, Member | RemoteVideo):
            return task
        fetch = Fetch(task, Future(), contextlib.ExitStack())
        if isinstance(task.item, Member):  # now, before the pass over its archive moves on
            self._fetch(fetch)
            return fetch._replace(task=replace(task, item=fetch.item.result()))
        # A daemon, so that a server which has gone silent does not hold up Ctrl-C.
        threading.Thread(target=self._fetch, args=[fetch], daemon=True).start()
        return fetch

    def check(self, worker: CheckWorker, fetch: "Fetch | CheckTask") -> Record:
        """Wait for the copy, have the worker check it, and remove it."""
        if isinstance(fetch, CheckTask):
            return worker.check(fetch)
        with fetch.copy:
            while not wait([fetch.item], _POLL_SECONDS).done:
                self._raise_if_stopped()
            return worker.check(replace(fetch.task, item=fetch.item.result()))

    def stop(self) -> None:
        self._is_stopped = True

    def close(self) -> None:
        self._scratch.close()

    def _fetch(self, fetch: Fetch) -> None:
        item = fetch.task.item
        try:
            scratch = Scratch(self._scratch.path, self._raise_if_stopped, self.archive_reader)
            path = fetch.copy.enter_context(item.made_local(scratch))
            result: Item = LocalCopy(
                key=item.key, path=path, original_stamp=item.stamp(), original_may_be_cut=item.may_be_cut()
            )
        except (BadFileError, OverLimitError, OSError) as error:
            result = Unreadable(key=item.key, at=item.address, error=error)
        except Exception as error:
            fetch.item.set_exception(error)
            return
        fetch.item.set_result(result.labelled_like(item))

    def _raise_if_stopped(self) -> None:
        if self._is_stopped:
            raise CancelledError
