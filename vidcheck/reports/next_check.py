"""The check that gives a run the verdicts which it lacks."""

import os
import re

from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.loaders.releases import version_of
from vidcheck.loaders.specs import NO_GPU
from vidcheck.results.manifests import Manifest
from vidcheck.system.shell import path_argument, shell_line, without_flags

NOT_KNOWN_YET = "Ready to train on: not known until the videos are decoded."

_LAST_WITH_H264_ON_CPU = "2.0.0"


def lacked_gpu(manifest: Manifest) -> bool:
    """Return whether none of a run's loaders ran, since each needs a GPU and there was none."""
    loaders = manifest.environment.loaders
    return bool(loaders) and all((info.unavailable or "").startswith(NO_GPU) for info in loaders)


def check_command(manifest: Manifest, run_dir: str) -> str | None:
    """Return the command that checks a run's sources in full on its machine, if that command is known."""
    if not manifest.full_command or manifest.shard is not None:
        return None
    name, *words = manifest.full_command
    if lacked_gpu(manifest):
        words = _on_cpu(manifest, words)
    if manifest.working_dir == os.getcwd():
        return shell_line(["vidcheck", name, "--out", path_argument(run_dir), *words])
    command = shell_line(["vidcheck", name, "--out", os.path.abspath(run_dir), *words])
    return f"({shell_line(['cd', manifest.working_dir])} && {command})"


def check_again(manifest: Manifest | None, run_dir: str) -> str:
    """Return the check that a run needs: as a command if that is known, and else as a sentence."""
    if manifest and (command := check_command(manifest, run_dir)):
        return command
    folder = shell_line([path_argument(run_dir)])
    device = "--device cpu and " if manifest and lacked_gpu(manifest) else ""
    return f"run the whole check again with {device}--out {folder}, which reuses what it can."


def _on_cpu(manifest: Manifest, words: list[str]) -> list[str]:
    """Return a check's words for the CPU, where `fn.readers.video` is forecast and its sibling decodes."""
    flags, release = ["--device", "cpu"], manifest.pipeline.dali_version
    loaders = [spec.replace(FORECAST_LOADER, "dali", 1) for spec in manifest.settings.loaders]
    releases = [release, *(forecast.version for forecast in manifest.environment.forecasts)]
    releases += [spec.partition("@")[2] for spec in loaders if re.search(r"^dali.*@\d", spec)]
    if any(one and version_of(one) > version_of(_LAST_WITH_H264_ON_CPU) for one in releases):
        loaders = list(
            dict.fromkeys(f"{spec.partition('@')[0]}@{_LAST_WITH_H264_ON_CPU}" for spec in loaders)
        )
        if manifest.environment.forecasts:
            flags += ["--forecast-dali", manifest.environment.forecasts[0].version]
    elif release and not any(word.startswith("--loader") and "option" not in word for word in words):
        loaders = []  # the pipeline names them
    flags += [word for spec in loaders for word in ("--loader", spec)]
    return [*flags, *without_flags(words, ("--device", "--loader"))]
