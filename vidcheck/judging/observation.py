"""What one loader was seen to do with one video, before it is put into words."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vidcheck.judging.probes import Probe
from vidcheck.judging.verdicts import Fault, InOrder


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A call that did not return."""

    # "machine" is for what says nothing of the video: memory, a lost GPU, storage.
    how: Literal["hang", "crash", "error", "unsupported", "machine"]
    stage: str
    index: int | None = None
    text: str
    setting: str | None = None  # one that it needs, and that the user did not give
    repeats: bool | None = None


@dataclass(frozen=True, slots=True)
class ProbeFault:
    probe: Probe
    index: int
    fault: Fault


class Look(NamedTuple):
    """A way in which right frames look different."""

    code: str
    message: str
    cause: str | None = None


@dataclass
class Observation:
    read: InOrder
    opened: bool = False
    frames_declared: int | None = None
    reached_end: bool = False  # the in-order read ended by itself, and was meant to include the tail
    failures: list[Failure] = field(default_factory=list)
    faults: dict[int, Fault] = field(default_factory=dict)  # of the in-order read
    unconfirmed: list[int] = field(default_factory=list)  # indices too altered to be called right or wrong
    extra_frames: dict[int, int | None] = field(default_factory=dict)  # past the end: which frame each is
    probes: list[Probe] = field(default_factory=list)
    # For each index, whether the latest probe of it gave the same picture as the in-order read.
    probed_as_in_order: dict[int, bool] = field(default_factory=dict)
    frames_probed: int = 0
    probe_faults: list[ProbeFault] = field(default_factory=list)
    conversion: str | None = None
    looks: list[Look] = field(default_factory=list)

    @property
    def is_resized(self) -> bool:
        return any(look.code == "resized" for look in self.looks)

    @property
    def is_altered(self) -> bool:
        """Whether pictures that passed differ from the reference by more than any upsampling does."""
        return any(not entry.is_small and i not in self.faults for i, entry in self.read.differences.items())

    @property
    def fault_count(self) -> int:
        miscount = abs(len(self.read.delivered) - len(self.read.expected))
        return len(self.faults) + len(self.probe_faults) + len(self.failures) + miscount
