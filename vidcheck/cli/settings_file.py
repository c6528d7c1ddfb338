"""`vidcheck.toml`, or `[tool.vidcheck]` in pyproject.toml: options of `check` under their flags' names."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from vidcheck.errors import UsageError
from vidcheck.loaders.specs import moved_spec
from vidcheck.plumbing.encoding import from_builtins
from vidcheck.plumbing.wording import did_you_mean
from vidcheck.results.ignoring import require_ignorable
from vidcheck.sources.globs import PathRules
from vidcheck.sources.urls import is_url

_PER_FILE = "per-file-ignores"
_KINDS = {"integer": int, "integer range": int, "float": float, "float range": float, "boolean": bool}
_PATHS = ("out", "root")


@dataclass(frozen=True)
class SettingsFile:
    path: Path | None = None
    values: dict[str, Any] = field(default_factory=dict)  # by the name of the command's parameter
    per_file_ignores: dict[str, list[str]] = field(default_factory=dict)

    def rules(self, exclude: tuple[str, ...], ignore: tuple[str, ...]) -> PathRules:
        """Raises UsageError."""
        require_ignorable(ignore)
        base_dirs = [os.getcwd(), *([str(self.path.parent)] if self.path else [])]
        return PathRules(
            exclude=exclude, ignore=ignore, per_file_ignores=self.per_file_ignores, base_dirs=base_dirs
        )

    def remarks(self) -> list[str]:
        return [f"Settings: {self.path}"] if self.path else []


def read_settings(check: click.Command, given: str | None = None) -> SettingsFile:
    """The nearest file from the current folder up, unless one is given. Raises UsageError."""
    folders = [Path.cwd(), *Path.cwd().parents]
    usual = (folder / name for folder in folders for name in ("vidcheck.toml", "pyproject.toml"))
    for path in [Path(given).absolute()] if given else filter(os.path.isfile, usual):
        try:
            if (table := _table_in(path)) is not None:
                return _settings_of(table, path, check)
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


def _settings_of(table: dict[str, Any], path: Path, check: click.Command) -> SettingsFile:
    options = {
        option.opts[0].removeprefix("--"): option
        for option in check.params
        if isinstance(option, click.Option) and option.expose_value
    }
    values, per_file = {}, {}
    for key, value in table.items():
        if key != _PER_FILE and key not in options:
            raise UsageError(f"there is no setting {key!r}.{did_you_mean(key, [*options, _PER_FILE])}")
        try:
            if key == _PER_FILE:
                per_file = from_builtins(value, dict[str, list[str]])
                require_ignorable(code for codes in per_file.values() for code in codes)
            else:
                values[options[key].name or key] = _value_of(options[key], value, path.parent)
        except (ValueError, click.BadParameter) as error:
            raise UsageError(f"{key}: {error}") from None
    return SettingsFile(path, values, per_file)


def _value_of(option: click.Option, value: Any, folder: Path) -> Any:
    """As the flag would give it. A path in the file starts at the file's folder."""
    if option.name == "loader_options" and isinstance(value, dict):
        value = [f"{key}={inner!r}" for key, inner in value.items()]
    kind = _KINDS.get(option.type.name, str)
    given = value if option.multiple and isinstance(value, list) else [value]
    values = [option.type.convert(from_builtins(one, kind), option, None) for one in given]
    if option.name == "ignore":
        require_ignorable(values)
    if option.name == "loaders":
        values = [moved_spec(spec, str(folder)) for spec in values]
    if option.name in _PATHS and not is_url(values[0]):
        values = [os.path.relpath(folder / os.path.expanduser(values[0]))]
    return values if option.multiple else values[0]
