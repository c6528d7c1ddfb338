"""What `stuck` has found out about a job."""

from typing import Literal

import msgspec

from vidcheck.commands.stuck.activity import State
from vidcheck.commands.stuck.lists import Listed
from vidcheck.results.records import Basis, Finding

Verdict = Literal[
    "found", "possible", "predicted", "unchecked", "stopped", "no-hang", "advancing", "no-video", "elsewhere"
]


class ProcessSummary(msgspec.Struct, frozen=True, kw_only=True):
    pid: int
    name: str
    state: State
    open_videos: int  # a shard counts as one


class Hang(msgspec.Struct, frozen=True, kw_only=True):
    """A video that a process holds, and that hangs its loader or is predicted to."""

    path: str  # as the job sees it
    member: str | None  # of a shard
    offset: int
    held_at: str | None  # set if the path does not lead to it from here
    is_deleted: bool
    pids: tuple[int, ...]
    loader: str  # as `--loader` takes it
    basis: Basis
    findings: tuple[Finding, ...]  # the hang, and then its cause if that is known
    lists: tuple[Listed, ...] = ()
    is_only_held: bool = False  # none of its processes was seen to be inside the loader
    class_root: str | None = None  # the folder that a DALI reader seems to have as its `file_root`


class Diagnosis(msgspec.Struct, frozen=True, kw_only=True):
    pid: int
    verdict: Verdict
    processes: tuple[ProcessSummary, ...]
    hangs: tuple[Hang, ...] = ()
    videos_checked: int = 0
    not_checked: tuple[str, ...] = ()  # what could not be looked into, and why
    remarks: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        return {"found": 1, "possible": 3, "predicted": 3, "unchecked": 3, "elsewhere": 3}.get(
            self.verdict, 0
        )
