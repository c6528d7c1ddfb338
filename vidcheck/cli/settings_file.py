"""`vidcheck.toml`, or `[tool.vidcheck]` in pyproject.toml: options of `check` under their flags' names."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.specs import moved_spec
from vidcheck.options import KEYWORD_OPTIONS, OPTIONS, Option
from vidcheck.results.ignoring import require_ignorable
from vidcheck.results.journal import Answers
from vidcheck.sources.addresses import located
from vidcheck.sources.globs import PathRules
from vidcheck.sources.storage.urls import is_url
from vidcheck.system.encoding import from_builtins
from vidcheck.system.wording import did_you_mean

_PER_FILE = "per-file-ignores"
_ANSWER_KEYS = ("by-name", "by-position", "keep")  # of `fix --whole`


@dataclass(frozen=True)
class SettingsFile:
    """What a project's settings file says, or nothing if it has none."""

    path: Path | None = None
    values: dict[str, Any] = field(default_factory=dict)  # by the name of the option
    per_file_ignores: dict[str, list[str]] = field(default_factory=dict)
    answers: Answers = field(default_factory=Answers)

    def rules(self, exclude: tuple[str, ...], ignore: tuple[str, ...]) -> PathRules:
        """Return what to exclude and to ignore, with the file's `per-file-ignores`. Raises UsageError."""
        require_ignorable(ignore)
        base_dirs = [os.getcwd(), *([str(self.path.parent)] if self.path else [])]
        return PathRules(
            exclude=exclude, ignore=ignore, per_file_ignores=self.per_file_ignores, base_dirs=base_dirs
        )

    @property
    def folder(self) -> str | None:
        return str(self.path.parent) if self.path else None

    def remarks(self) -> list[str]:
        return [f"Settings: {self.path}"] if self.path else []


def read_settings(given: str | None = None) -> SettingsFile:
    """Read the given file, or else the nearest from the current folder up. Raises UsageError."""
    folders = [Path.cwd(), *Path.cwd().parents]
    usual = (folder / name for folder in folders for name in ("vidcheck.toml", "pyproject.toml"))
    for path in [Path(given).absolute()] if given else filter(os.path.isfile, usual):
        try:
            if (table := _table_in(path)) is not None:
                return _settings_of(table, path)
        except (ValueError, OSError) as error:
            raise UsageError(f"{path}: {error}") from None
    if given:
        raise UsageError(f"{given} has no [tool.vidcheck]")
    return SettingsFile()


def _table_in(path: Path) -> dict[str, Any] | None:
    content, is_shared = path.read_bytes(), path.name == "pyproject.toml"
    if is_shared and b"vidcheck" not in content.replace(b"\0", b""):
        return None  # whatever is wrong with it is another tool's business
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8, which TOML must be") from None
    own = table.get("tool", {}).get("vidcheck") if isinstance(table.get("tool"), dict) else None
    if own is None:
        return None if is_shared else table
    return from_builtins(own, dict[str, Any]) | {
        key: table[key] for key in table if key != "tool" and not is_shared
    }


def _settings_of(table: dict[str, Any], path: Path) -> SettingsFile:
    values, per_file = {}, {}
    for key, value in table.items():
        if key in _ANSWER_KEYS:
            continue
        if key != _PER_FILE and key not in OPTIONS:
            raise UsageError(
                f"there is no setting {key!r}.{did_you_mean(key, [*OPTIONS, _PER_FILE, *_ANSWER_KEYS])}"
            )
        try:
            if key == _PER_FILE:
                per_file = from_builtins(value, dict[str, list[str]])
                require_ignorable(code for codes in per_file.values() for code in codes)
            else:
                values[OPTIONS[key].name] = _value_of(OPTIONS[key], value, path.parent)
        except (ValueError, click.BadParameter) as error:
            raise UsageError(f"{key}: {error}") from None
    return SettingsFile(path, values, per_file, _answers_in(table, str(path.parent)))


def _answers_in(table: dict[str, Any], folder: str) -> Answers:
    """Return the file's answers on labels. A path starts at the file's folder."""
    lists = {key.replace("-", "_"): table.get(key, []) for key in ("by-name", "by-position")}
    fields = {name: [value] if isinstance(value, str) else value for name, value in lists.items()}
    answers = from_builtins({**fields, "keep": table.get("keep")}, Answers)
    paths = tuple(located(folder, path) for path in answers.by_position)
    return replace(answers, by_position=paths, base_dirs=(folder,) if answers.by_name else ())


def click_type_of(option: Option) -> "click.ParamType[Any]":
    """Return the type that checks a value of the option, whether a flag or the file gives it."""
    if option.choices:
        return click.Choice(option.choices)
    if not option.must_be_positive:
        return click.types.convert_type(option.value_type)
    if option.value_type is int:
        return click.IntRange(min=1)
    return click.FloatRange(min=0, min_open=True)


def _value_of(option: Option, value: Any, folder: Path) -> Any:
    """Return a value of the file as the flag would give it. A path starts at the file's folder."""
    if option.name in KEYWORD_OPTIONS and isinstance(value, dict):
        value = [f"{key}={inner!r}" for key, inner in value.items()]
    given = value if option.is_repeatable and isinstance(value, list) else [value]
    values = [
        click_type_of(option).convert(from_builtins(one, option.value_type), None, None) for one in given
    ]
    if option.name == "ignore":
        require_ignorable(values)
    if option.name in ("loaders", "pipeline"):
        values = [moved_spec(spec, str(folder)) for spec in values]
    if option.is_path and not is_url(values[0]):
        values = [os.path.relpath(folder / os.path.expanduser(values[0]))]
    return values if option.is_repeatable else values[0]
