"""What is known of a loader once it has started. These are plain values, which outlast its processes."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from vidcheck.loaders.specs import LoaderSpec
from vidcheck.media.conversion import Conversion
from vidcheck.results.settings import LoaderInfo


class Features(msgspec.Struct, frozen=True):
    """What only the imported library can say."""

    version: str | None = None
    backend: str | None = None
    source_files: list[str] = []  # the user's own modules that it has imported
    options: list[str] = []  # those of the run that it takes
    option_names: list[str] = []  # all that it is known to take
    padding_setting: str | None = None  # what reading the tail needs, if the user did not give it
    # What it can do, as the `Adapter` of child/adapters/contract.py has it.
    reads_by_index: bool = True
    reads_by_time: bool = False
    samples: bool = False
    always_resizes: bool = False
    sampling_keys: list[str] = []
    times_by_rate: bool = False


class ToldSample(msgspec.Struct, frozen=True):
    """What a loader tells of the frames that it sampled. The lists go with its pictures, by rising index."""

    indices: list[int]
    seconds: list[float]
    frames_named: int
    frames_given: int  # where the two differ, the lists are as long as the lesser
    frames_declared: int | None


class Calibration(NamedTuple):
    """How a loader converted the first picture of a known clip."""

    conversion: Conversion = Conversion()
    band: str | None = None  # the name of the narrowest that holds, if any does
    is_right: bool = True


class Symptom(NamedTuple):
    """One way in which a loader failed, in terms that are the same from video to video."""

    code: str
    stage: str
    way: str  # such as how far off the frame was, the shape of the probe, or the words of the error


@dataclass(frozen=True)
class LoaderFacts:
    spec: LoaderSpec
    info: LoaderInfo
    is_imported: bool = False  # until then, its features are not known
    features: Features = field(default_factory=Features)
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def before_start(cls, spec: LoaderSpec) -> Self:
        python = None if spec.environment else spec.python
        return cls(spec, LoaderInfo(id=spec.id, name=spec.name, python=python, unavailable=spec.unavailable))
