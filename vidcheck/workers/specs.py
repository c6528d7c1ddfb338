"""From what the user wrote after `--loader` to the loaders that will run, and where."""

import os
import re
import shutil
from collections.abc import Sequence

import msgspec

from vidcheck.errors import UsageError
from vidcheck.loaders.registry import ADAPTERS, BUILTINS, GROUPS, IMAGE_DECODERS
from vidcheck.results.settings import Device, Settings
from vidcheck.workers.interpreters import modules_in, python_for, versions_in
from vidcheck.workers.user_code import read_user_code

NO_GPU = "no GPU is visible"

_SPEC = re.compile(r"([\w-]+|.+?:[^\W\d]\w*)(?:@(.+))?")


class LoaderSpec(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    target: str  # the name, with any file's path made absolute
    environment: str | None = None  # as written: an interpreter's path, or a version
    device: str = "cpu"
    cpu_stands_in: bool = False  # it would run on a GPU if there were one
    group: str | None = None  # the name that brought it in, if not its own
    python: str | None = None
    unavailable: str | None = None

    @property
    def id(self) -> str:
        return self.name if self.environment is None else f"{self.name}@{self.environment}"

    @property
    def version_to_install(self) -> str | None:
        return self.environment if self.environment and _is_version(self.environment) else None


def default_loaders(other_python: str | None) -> tuple[str, ...]:
    return ("dali",) if _is_at_hand("nvidia.dali", other_python) else ("pyav",)


def installed_dali_builds(python: str | None) -> dict[str, str]:
    builds = ("cuda130", "cuda120", "cuda110", "cuda102", "cuda100")
    versions = versions_in(python, (f"nvidia-dali-{build}" for build in builds))
    return {name.rpartition("-")[2]: version for name, version in versions.items()}


def installed_dali_version(other_python: str | None) -> str | None:
    return next(iter(installed_dali_builds(python_for(["nvidia.dali"], other_python)).values()), None)


def _is_at_hand(library: str, other_python: str | None) -> bool:
    return bool(modules_in(python_for([library], other_python), [library]))


def split_spec(text: str) -> tuple[str, str | None]:
    """The name and the environment. Either can be a path with an @ of its own."""
    match = _SPEC.fullmatch(text)
    if match is None or (":" not in match[1] and match[1] not in (*BUILTINS, *GROUPS)):
        choices = ", ".join([*GROUPS, *BUILTINS])
        raise UsageError(f"unknown loader {text!r}: choose from {choices}, FILE.py:Class or module:Class")
    name, environment = match.groups()
    if environment and _is_version(environment) and (":" in name or name == "all"):
        raise UsageError(f"{name} has no version to install: give an interpreter's path after the @")
    return name, environment


def name_in(loader_id: str) -> str:
    """Without its environment."""
    match = _SPEC.fullmatch(loader_id)
    return match[1] if match else loader_id


def expand_specs(
    texts: Sequence[str], device: Device, has_gpu: bool, working_dir: str, other_python: str | None
) -> list[LoaderSpec]:
    """Relative paths in the texts start at `working_dir`. `other_python` runs what our own cannot."""
    specs: dict[str, LoaderSpec] = {}
    for text in texts:
        name, environment = split_spec(text)
        for member in GROUPS.get(name, (name,)):
            spec = _place(member, environment, device, has_gpu, working_dir, other_python)
            if name in GROUPS:
                absent = (
                    name == "all"
                    and environment is None
                    and not _is_at_hand(BUILTINS[member].library, other_python)
                )
                if absent or (spec.unavailable and device != "gpu"):
                    continue
                spec = msgspec.structs.replace(spec, group=name)
            if spec.id not in specs or spec.group is None:
                specs[spec.id] = spec
    return list(specs.values())


def specs_of(
    settings: Settings, has_gpu: bool, working_dir: str, other_python: str | None
) -> list[LoaderSpec]:
    if not settings.frame_folders:
        return expand_specs(
            settings.loaders or default_loaders(other_python),
            settings.device,
            has_gpu,
            working_dir,
            other_python,
        )
    specs = {}
    for text in settings.loaders or ["all"]:
        name, _, environment = text.partition("@")
        if name not in (*IMAGE_DECODERS, "all"):
            raise UsageError(f"frames are decoded by {', '.join(IMAGE_DECODERS)} or all, not by {name}")
        for member in IMAGE_DECODERS if name == "all" else [name]:
            if name != "all" or environment or _is_at_hand(IMAGE_DECODERS[member].library, other_python):
                spec = _place(
                    f"{member}-image",
                    environment or None,
                    settings.device,
                    has_gpu,
                    working_dir,
                    other_python,
                )
                specs[member, environment] = msgspec.structs.replace(spec, name=member)
    return list(specs.values())


def _place(
    name: str,
    environment: str | None,
    device: Device,
    has_gpu: bool,
    working_dir: str,
    other_python: str | None,
) -> LoaderSpec:
    devices = ADAPTERS[name].devices if name in ADAPTERS else ("cpu",)
    if device == "auto":
        chosen = devices[0] if has_gpu or "cpu" not in devices else "cpu"
    else:
        chosen = device if device in devices else devices[0]
    unavailable = None
    if chosen == "gpu" and device == "cpu":
        unavailable = "it runs on a GPU only, and --device cpu was given"
    elif chosen == "gpu" and not has_gpu:
        unavailable = NO_GPU
    target = absolute_target(name, working_dir)
    if environment is not None:
        python = None if _is_version(environment) else find_interpreter(environment, working_dir)
    elif name in ADAPTERS:
        python = python_for([ADAPTERS[name].library], other_python)
    else:
        python = python_for({"numpy", *read_user_code(target, working_dir).libraries}, other_python)
    return LoaderSpec(
        name=name,
        target=target,
        environment=environment,
        device=chosen,
        cpu_stands_in=device == "auto" and chosen != devices[0],
        python=python,
        unavailable=unavailable,
    )


def absolute_target(target: str, working_dir: str) -> str:
    """`FILE.py:name` with an absolute path. Raises UsageError if there is no such file."""
    location, _, name = target.rpartition(":")
    if not location.endswith(".py"):
        return target
    path = os.path.join(working_dir, os.path.expanduser(location))
    if not os.path.isfile(path):
        raise UsageError(f"{location} does not exist")
    return f"{path}:{name}"


def find_interpreter(text: str, working_dir: str) -> str:
    """Links are not followed: a virtual environment's interpreter is one."""
    path = os.path.join(working_dir, os.path.expanduser(text))
    if os.path.isdir(path):
        return os.path.join(path, "bin", "python")
    return path if "/" in text else shutil.which(text) or path


def _is_version(environment: str) -> bool:
    return re.fullmatch(r"\d+(\.\w+)*", environment) is not None
