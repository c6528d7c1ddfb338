"""What the user asked of a check: its scope, and the corpus that this holds."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vidcheck.checks.watched.calls import WatchedVideo
from vidcheck.errors import UsageError
from vidcheck.loaders.arguments import DALI_LIST_UNITS
from vidcheck.loaders.pipelines.readers import list_format_in
from vidcheck.loaders.pipelines.taking import Taken
from vidcheck.loaders.specs import is_dali_presumed, specs_of
from vidcheck.options import values_for
from vidcheck.results.manifests import DaliClips
from vidcheck.results.run_folder import is_run, read_root
from vidcheck.results.settings import Settings
from vidcheck.sources.addresses import Address, is_inside
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.discovery import CorpusSpec, find_corpus
from vidcheck.sources.globs import PathRules
from vidcheck.sources.partitions import parse_shard
from vidcheck.system.interpreters import active_python


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which items a run takes, and where it works."""

    sources: Sequence[str]
    root: str | None = None
    out: Path | None = None
    jobs: int | None = None
    list_format: str | None = None
    suspects: bool = False
    sample: int | None = None
    shard: tuple[int, int] | None = None
    ray: str | None = None
    together: bool = False
    allow_empty: bool = False
    rules: PathRules = field(default_factory=PathRules)
    taken: Taken | None = None  # from a pipeline
    watched: Callable[[Address], WatchedVideo] | None = None  # gives what a job did with each video
    full_command: Sequence[str] = ()  # see `Manifest`
    has_unseen_reads: bool = False

    def __post_init__(self) -> None:
        for name, value in (("number of jobs", self.jobs), ("sample", self.sample)):
            if value is not None and value < 1:
                raise UsageError(f"the {name} must be at least 1, not {value}")


def scope_from(sources: Sequence[str], values: Mapping[str, Any], rules: PathRules | None = None) -> Scope:
    """Return the scope that these values of options, by name, ask for. Raises UsageError."""
    given = values_for("scope", values)
    for name, convert in (("root", os.fspath), ("out", Path), ("shard", parse_shard)):
        if given.get(name) is not None:
            given[name] = convert(given[name])
    return Scope(sources=sources, rules=rules or PathRules(), **given)


def with_pipeline(scope: Scope, taken: Taken) -> Scope:
    """Return the scope with what was taken from a pipeline: its videos, unless sources replace them."""
    if taken.videos is None:
        return dataclasses.replace(scope, taken=taken)
    # Under a `file_root`, a video's folder is its label, so that folder stays in its name.
    root = scope.root or (os.path.commonpath(list(taken.videos.roots)) if taken.videos.roots else None)
    return dataclasses.replace(scope, sources=taken.videos.sources, root=root, taken=taken)


def corpus_of(scope: Scope, settings: Settings) -> Corpus:
    """Search the scope's sources for items. Raises UsageError or CannotCheckError."""
    taken = scope.taken or Taken({})
    spec = CorpusSpec(
        scope.sources,
        scope.root,
        kind=settings.kind,
        list_format=scope.list_format or list_format_in(settings.loader_options),
        dali=_dali_clips_in(settings),
        timeout_seconds=settings.timeout_seconds,
        allow_empty=scope.allow_empty,
        videos=taken.videos.files if taken.videos else (),
        list_base_dir=taken.videos.base_dir if taken.videos else None,
    )
    corpus = find_corpus(spec, scope.out)
    return dataclasses.replace(
        corpus,
        root=corpus.root if scope.out is None else _root_in(scope.out, corpus),
        remarks=(*taken.remarks, *corpus.remarks),
        # So that a resumed run forgets the videos that the pipeline has dropped.
        sources=(taken.target,) if taken.videos and taken.target else corpus.sources,
    )


def _root_in(run_dir: Path, corpus: Corpus) -> str:
    """Return the root that a corpus has in a run folder. Raises UsageError if it cannot go there."""
    if folder := corpus.folder_around(run_dir):
        raise UsageError(f"the run folder {run_dir} is inside the corpus {folder}, which is never written to")
    if not is_run(run_dir):
        return corpus.root
    root = read_root(run_dir)
    if not is_inside(corpus.root, root) and not corpus.lists:
        raise UsageError(f"{run_dir} holds a run of {root}, and these sources are in {corpus.root}")
    return root


def _dali_clips_in(settings: Settings) -> DaliClips | None:
    """Return how DALI would cut a list's ranges into clips, if one of its readers runs or is forecast."""
    if not settings.forecast_dali:
        specs = specs_of(settings, True, os.getcwd(), None if settings.loaders else active_python())
        if not any(spec.loader.clips_only for spec in specs) and not is_dali_presumed(settings, specs):
            return None
    options = settings.loader_options
    return DaliClips(
        settings.sequence_length,
        settings.stride,
        pads=settings.takes_short_videos
        or bool(options.get("pad_sequences"))
        or options.get("pad_mode", "none") != "none",
        rounds_outwards=bool(options.get("file_list_include_preceding_frame")),
    )


def without_list_options(settings: Settings) -> Settings:
    """Return the settings without the loader options that only describe the user's list."""
    return without_loader_options(settings, DALI_LIST_UNITS)


def without_loader_options(settings: Settings, keys: Sequence[str]) -> Settings:
    kept = {key: value for key, value in settings.loader_options.items() if key not in keys}
    return replace(settings, loader_options=kept)
