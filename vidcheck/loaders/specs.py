"""From what the user wrote after `--loader` to the loaders that will run, and where."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from vidcheck.errors import UsageError
from vidcheck.loaders.registry import (
    ALL,
    DEFAULTS,
    LOADERS,
    Loader,
    library_of,
    members_of,
    names_of,
    own_loader,
)
from vidcheck.loaders.user_code import read_user_code
from vidcheck.results.settings import Kind, Settings
from vidcheck.system.interpreters import modules_in, python_for

NO_GPU = "no GPU is visible"

_SPEC = re.compile(r"([\w-]+|.+?:[^\W\d]\w*)(?:@(.+))?")


@dataclass(frozen=True, kw_only=True)
class LoaderSpec:
    name: str
    loader: Loader
    environment: str | None = None  # as written: an interpreter's path, or a version
    device: str = "cpu"
    cpu_replaces_gpu: bool = False  # it would run on a GPU if there were one
    group: str | None = None  # the name that brought it in, if not its own
    python: str | None = None
    source_files: tuple[str, ...] = ()  # of the user's own adapter
    unavailable: str | None = None

    @property
    def id(self) -> str:
        return self.name if self.environment is None else f"{self.name}@{self.environment}"

    @property
    def version_to_install(self) -> str | None:
        return self.environment if self.environment and _is_version(self.environment) else None

    @property
    def uses_gpu(self) -> bool:
        return self.device == "gpu" and not self.unavailable


def default_loaders(kind: Kind, other_python: str | None) -> tuple[str, ...]:
    """Return the loaders that run when the user names none."""
    *rows, last = DEFAULTS[kind]
    return next(filter(None, (installed_among(row, kind, other_python) for row in rows)), last)


def installed_among(names: Sequence[str], kind: Kind, other_python: str | None) -> tuple[str, ...]:
    """Return those of these loaders that vidcheck's own Python or the other has, without importing any."""
    return tuple(
        name
        for name in names
        if any(_is_installed(LOADERS[kind][member], other_python) for member in members_of(name, kind))
    )


def first_installed(names: tuple[str, ...], kind: Kind, other_python: str | None) -> str:
    """Return the first of these loaders that is installed, or else the last."""
    installed = installed_among(names[:-1], kind, other_python)
    return installed[0] if installed else names[-1]


def installed_but_unchecked(checked: Iterable[str], other_python: str | None) -> tuple[str, ...]:
    """Return the decoding libraries that are installed, and to which none of these video loaders belongs."""
    libraries = set(map(library_of, checked))
    names = [name for row in DEFAULTS["video"][:-1] for name in row]
    unchecked = [name for name in names if library_of(members_of(name)[0]) not in libraries]
    return installed_among(unchecked, "video", other_python)


def is_dali_presumed(settings: Settings, specs: Sequence[LoaderSpec]) -> bool:
    """Return whether no loader was named and only PyAV was found, so that training may well use DALI."""
    return not settings.loaders and all(spec.name in DEFAULTS["video"][-1] for spec in specs)


def split_target(text: str, noun: str) -> tuple[str, str | None]:
    """Return the factory and the interpreter that `FILE.py:factory@PYTHON` names. Raises UsageError."""
    match = _SPEC.fullmatch(text)
    if match is None or ":" not in match[1]:
        raise UsageError(
            f"a {noun} is FILE.py:factory or module:factory, with @PYTHON if need be, not {text!r}"
        )
    return match[1], match[2]


def split_spec(text: str, kind: Kind = "video") -> tuple[str, str | None]:
    """Return a spec's name and environment. Either can be a path with an @ of its own."""
    match, own = _SPEC.fullmatch(text), ", FILE.py:Class or module:Class" if kind == "video" else ""
    if match is None or not (match[1] in names_of(kind) or (own and ":" in match[1])):
        raise UsageError(f"unknown loader {text!r}: choose from {', '.join(names_of(kind))}{own}")
    name, environment = match.groups()
    if environment and _is_version(environment) and (":" in name or name == ALL):
        raise UsageError(f"{name} has no version to install: give an interpreter's path after the @")
    return name, environment


def spec_in(name: str, python: str) -> str:
    """Return the spec of a loader in an interpreter, which is left out if that is vidcheck's own."""
    return name if os.path.dirname(python) == os.path.dirname(sys.executable) else f"{name}@{python}"


def name_in(loader_id: str) -> str:
    """Return a loader's id without its environment."""
    match = _SPEC.fullmatch(loader_id)
    return match[1] if match else loader_id


def specs_of(
    settings: Settings, has_gpu: bool, working_dir: str, other_python: str | None
) -> list[LoaderSpec]:
    """Return the loaders that the settings name, each with its device and interpreter.

    Relative paths start at `working_dir`. `other_python` runs what vidcheck's own environment lacks.
    """
    specs: dict[str, LoaderSpec] = {}
    for text in settings.loaders or default_loaders(settings.kind, other_python):
        name, environment = split_spec(text, settings.kind)
        for member in members_of(name, settings.kind):
            loader = LOADERS[settings.kind].get(member) or Loader(absolute_target(member, working_dir))
            spec = LoaderSpec(
                name=member, loader=loader, environment=environment, group=None if member == name else name
            )
            spec = _on_device(_with_python(spec, working_dir, other_python), settings.device, has_gpu)
            is_absent = name == ALL and environment is None and not _is_installed(loader, other_python)
            if spec.group and (is_absent or (spec.unavailable and settings.device != "gpu")):
                continue
            if spec.id not in specs or spec.group is None:
                specs[spec.id] = spec
    return list(specs.values())


def _is_installed(loader: Loader, other_python: str | None) -> bool:
    modules = [loader.library.module] if loader.library else []
    return bool(modules_in(python_for(modules, other_python), modules))


def _with_python(spec: LoaderSpec, working_dir: str, other_python: str | None) -> LoaderSpec:
    if spec.loader.library:
        modules = {spec.loader.library.module}
    else:
        code = read_user_code(spec.loader.adapter, working_dir)
        loader = own_loader(spec.loader.adapter, imports_dali="nvidia.dali" in code.libraries)
        spec = replace(spec, loader=loader, source_files=tuple(map(str, code.files)))
        modules = {"numpy", *code.libraries}
    if spec.environment is None:
        return replace(spec, python=python_for(modules, other_python))
    return (
        spec
        if spec.version_to_install
        else replace(spec, python=find_interpreter(spec.environment, working_dir))
    )


def _on_device(spec: LoaderSpec, asked: str, has_gpu: bool) -> LoaderSpec:
    # Without a GPU, a user's adapter is tried all the same, since it may need none.
    devices = spec.loader.devices if has_gpu or spec.loader.library else ("cpu",)
    if asked == "auto":
        chosen = devices[0] if has_gpu or "cpu" not in devices else "cpu"
    else:
        chosen = asked if asked in devices else devices[0]
    unavailable = None
    if chosen == "gpu" and asked == "cpu":
        unavailable = "it runs on a GPU only, and --device cpu was given"
    elif chosen == "gpu" and not has_gpu:
        unavailable = NO_GPU
    return replace(
        spec,
        device=chosen,
        cpu_replaces_gpu=asked == "auto" and chosen != devices[0],
        unavailable=unavailable,
    )


def moved_spec(text: str, folder: str) -> str:
    """Return a spec whose paths start at this folder, as it would be typed in the current one."""
    if (match := _SPEC.fullmatch(text)) is None or folder == os.getcwd():
        return text

    def moved(path: str) -> str:
        return path if path.startswith(("/", "~")) else os.path.relpath(os.path.join(folder, path))

    (file, _, name), environment = match[1].rpartition(":"), match[2]
    if environment and "/" in environment:
        environment = os.path.join(".", moved(environment))
    target = f"{moved(file)}:{name}" if file.endswith(".py") else match[1]
    return f"{target}@{environment}" if environment else target


def absolute_target(target: str, working_dir: str) -> str:
    """Return `FILE.py:name` with an absolute path. Raises UsageError if there is no such file."""
    location, _, name = target.rpartition(":")
    if not location.endswith(".py"):
        return target
    path = os.path.join(working_dir, os.path.expanduser(location))
    if not os.path.isfile(path):
        raise UsageError(f"{location} does not exist")
    return f"{path}:{name}"


def find_interpreter(text: str, working_dir: str) -> str:
    """Return the interpreter that the text names. Links are kept, since a virtual environment's is one."""
    path = os.path.join(working_dir, os.path.expanduser(text))
    if os.path.isdir(path):
        return os.path.join(path, "bin", "python")
    return path if "/" in text else shutil.which(text) or path


def _is_version(environment: str) -> bool:
    try:
        return environment[0].isdigit() and bool(Version(environment))
    except InvalidVersion:
        return False
