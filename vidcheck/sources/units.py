"""What training takes as one sample, and so is kept or left out whole."""

from enum import Enum, auto
from typing import NamedTuple

from vidcheck.results.decisions import Drop
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import Expectation


class UnitKind(Enum):
    VIDEO = auto()  # one that stands alone, as in a folder
    ROW = auto()  # of a list
    SAMPLE = auto()  # of a shard, or a row of a Parquet file that holds its videos
    EPISODE = auto()  # of a LeRobot dataset
    ENTRY = auto()  # of a file of labels that was not checked, and so has no say in whether a video stays


class VideoRef(NamedTuple):
    """A video as one unit uses it."""

    address: Address
    expectations: tuple[Expectation, ...] = ()


class Unit(NamedTuple):
    """One training sample. It is kept only if all its videos are, and it has no fault of its own."""

    kind: UnitKind
    videos: tuple[VideoRef, ...]
    holder: str = ""  # its list, archive or dataset
    key: int | str = ""  # its line, its name or its index there
    own_faults: tuple[Drop, ...] = ()
