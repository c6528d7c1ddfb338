"""Write the folder that goes with a bug report."""

import io
import os
import platform
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av

from vidcheck.commands.repro.script import templates
from vidcheck.commands.repro.task import Reproduction
from vidcheck.commands.repro.twin import encoder_of
from vidcheck.errors import UsageError
from vidcheck.loaders.registry import library_of
from vidcheck.results.catalogue import catalogue
from vidcheck.results.records import Record
from vidcheck.results.settings import Environment
from vidcheck.system.driver import find_driver
from vidcheck.system.shell import printable
from vidcheck.system.wording import codec_name, count_of

_GITHUB_ENDINGS = (".mp4", ".mov", ".webm")
_GITHUB_MAX_BYTES = 10_000_000


class _Release(NamedTuple):
    """A row of the report's table. A loader's id is left out, since it can hold a path."""

    name: str
    version: str | None
    device: str | None
    on_original: str
    on_twin: str


def refuse_unless_empty(dest: str) -> None:
    if os.path.lexists(dest) and (not os.path.isdir(dest) or os.listdir(dest)):
        raise UsageError(
            f"{dest} exists and is not an empty folder; give a new one, as nothing is overwritten"
        )


def write_folder(dest: str, found: Reproduction, original: Record, environment: Environment) -> list[str]:
    """Write the script, the report and any twin, and return their names."""
    files = {"repro.py": found.script.encode(), "REPORT.md": _report(found, original, environment).encode()}
    if found.twin:
        files[found.twin.name] = found.twin.path.read_bytes()
    if found.twin and (archive := archive_name(found)):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr(zipfile.ZipInfo(found.twin.name), files[found.twin.name], zipfile.ZIP_DEFLATED)
        files[archive] = packed.getvalue()
    refuse_unless_empty(dest)
    os.makedirs(dest, exist_ok=True)
    for name, data in files.items():
        with Path(dest, name).open("xb") as file:
            file.write(data)
    return list(files)


def archive_name(found: Reproduction) -> str | None:
    """Return the name of the zip file for a twin that GitHub would not take as an attachment."""
    twin = found.twin
    if twin is None or (twin.name.endswith(_GITHUB_ENDINGS) and twin.path.stat().st_size < _GITHUB_MAX_BYTES):
        return None
    return "twin.zip"


def _report(found: Reproduction, original: Record, environment: Environment) -> str:
    loader = next(result for result in original.loaders if result.id == found.finding.loader)
    cuda = find_driver().cuda_version if loader.gpu else 0
    return (
        templates()
        .get_template("REPORT.md.jinja")
        .render(
            found=found,
            archive=archive_name(found),
            finding=found.finding,
            twin=found.twin,
            twin_bytes=found.twin and found.twin.path.stat().st_size,
            encoder=found.twin and encoder_of(found.twin.blueprint),
            video=original.video,
            frames=original.frames or 0,
            loader=loader,
            library=library_of(loader.name),
            releases=list(_releases(original, found.twin.record if found.twin else None)),
            environment=environment,
            ffmpeg_version=av.ffmpeg_version_info,
            system=f"{platform.system()} {platform.machine()}",
            cuda_version=f"{cuda // 1000}.{cuda % 1000 // 10}",
            catalogue=catalogue(),
            codec_name=codec_name,
            count_of=count_of,
            printable=printable,
        )
    )


def _releases(original: Record, twin: Record | None) -> Iterator[_Release]:
    for result in original.loaders:
        verdicts = _verdict(original, result.id), _verdict(twin, result.id) if twin else ""
        yield _Release(result.name, result.version, result.device, *verdicts)


def _verdict(record: Record, loader_id: str) -> str:
    findings = [one for one in record.findings if one.loader == loader_id and one.basis == "observed"]
    if codes := dict.fromkeys(one.code for one in findings if one.severity != "note"):
        return f"fails: {', '.join(codes)}"
    agrees = any(result.id == loader_id and result.outcome == "agrees" for result in record.loaders)
    return "right" if agrees else "not checked"
