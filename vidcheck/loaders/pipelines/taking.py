"""Turn `--pipeline` into the options and the sources that the user would otherwise have to type."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vidcheck.errors import UsageError
from vidcheck.loaders.arguments import DALI_OPTIONS
from vidcheck.loaders.pipelines import readers
from vidcheck.loaders.pipelines.graph import Factory, Graph, Reader, find_factory, graph_of
from vidcheck.loaders.pipelines.stored import stored_pipeline
from vidcheck.loaders.pipelines.videos import ReaderVideos, could_be_file_list, videos_of
from vidcheck.loaders.registry import FORECAST_LOADER, members_of
from vidcheck.loaders.specs import name_in, split_spec
from vidcheck.options import DEFAULT_TIMEOUT_SECONDS
from vidcheck.results.manifests import PipelineFacts
from vidcheck.results.settings import settings_of
from vidcheck.sources.addresses import located
from vidcheck.sources.expectations import FRAMES

_WITH_OWN_FLAGS = ("sequence_length", "stride", "device", "list_format")  # the rest are loader options


@dataclass(frozen=True)
class Taken:
    """The options of a check, with those of the pipeline filled in if there is one."""

    values: dict[str, Any]  # by name, as the Python API takes them
    remarks: list[str] = field(default_factory=list)
    videos: ReaderVideos | None = None  # unless sources were given
    target: str | None = None
    facts: PipelineFacts = field(default_factory=PipelineFacts)


def take_pipeline(
    values: Mapping[str, Any],
    flags: Collection[str],
    sources: Sequence[str] | None,
    working_dir: str,
    settings_dir: str | None = None,
) -> Taken:
    """Run the factory that the options name, if any. Raises UsageError or CannotCheckError.

    `flags` names the options that the user gave for this run, which win over the pipeline's. The others give
    way to it. `sources` is None where no corpus is wanted.
    """
    if not values.get("pipeline"):
        if any(values.get(name) and name in flags for name in ("reader", "pipeline_args")):
            raise UsageError("--reader and --pipeline-arg go with --pipeline")
        return _with_file_root(values, sources, working_dir)
    if values.get("frame_folders"):
        raise UsageError("a pipeline reads videos, so --pipeline does not go with --frame-folders")
    is_flag = "pipeline" in flags
    if "allow_empty" in flags and not is_flag and not sources:
        sources = None  # as when no video of a pull request has changed, which does not mean all of them
    timeout = values.get("timeout")
    # The settings file's reader and arguments are those of its own pipeline.
    choice, arguments = (
        values.get(name) if name in flags or not is_flag else None for name in ("reader", "pipeline_args")
    )
    timeout_seconds = settings_of(timeout=timeout or DEFAULT_TIMEOUT_SECONDS).timeout_seconds
    if stored := stored_pipeline(values["pipeline"], working_dir):
        factory, graph = stored
    else:
        factory = find_factory(values["pipeline"], working_dir, None if is_flag else settings_dir)
        graph = graph_of(factory, timeout_seconds, arguments)
    return taken_from(factory, graph, {**values, "reader": choice}, flags, sources)


def _with_file_root(values: Mapping[str, Any], sources: Sequence[str] | None, working_dir: str) -> Taken:
    """Return the options as they are. A source that a loader option calls the `file_root` is read as one."""
    root = (values.get("loader_options") or {}).get("file_root")
    if root is None or [located(working_dir, one) for one in sources or ()] != [
        located(working_dir, str(root))
    ]:
        return Taken(dict(values))
    loaders = values.get("loaders") or ["dali"]
    is_legacy = any(
        FORECAST_LOADER in members_of(name_in(spec))
        for spec in ([loaders] if isinstance(loaders, str) else loaders)
    )
    reader = Reader(
        "fn.readers.video" if is_legacy else "fn.experimental.readers.video", "gpu", {"file_root": str(root)}
    )
    return Taken(
        dict(values), [], videos_of([reader], [working_dir]), facts=PipelineFacts(has_file_root=True)
    )


def taken_from(
    factory: Factory,
    graph: Graph,
    values: Mapping[str, Any],
    flags: Collection[str],
    sources: Sequence[str] | None,
) -> Taken:
    """Return the options and the videos for a pipeline whose graph is known. Raises UsageError."""
    try:
        chosen = readers.chosen_readers(graph, values.get("reader"))
        wants_videos = sources is not None and not sources
        videos = videos_of(chosen, _base_dirs(factory, graph)) if wants_videos else None
    except UsageError as error:
        raise UsageError(f"the pipeline {factory.text}: {error}") from None
    reader = chosen[0]
    own = readers.decoding_arguments(reader) | {"device": readers.device_of(reader)}
    if videos or any(map(could_be_file_list, sources or ())):
        own["list_format"] = readers.list_format_of(reader)
    merged, overridden = _merged(own, values, flags)
    merged |= _loaders_and_forecast(reader, factory, graph, merged)
    remarks = [f"From {factory.text}, in DALI {graph.dali_version}: {readers.described(reader)}."]
    if videos:
        remarks += _remarks_on_videos(videos, merged["list_format"], graph.working_dir)
    elif sources:
        remarks.append("The sources that were given replace its videos.")
    if overridden:
        remarks.append(f"Checked with what you gave in place of the pipeline's own: {', '.join(overridden)}.")
    if reader.is_legacy and merged["device"] == "cpu":
        remarks.append("It runs only on a GPU, so it is forecast, and fn.experimental.readers.video decodes.")
    if graph.was_stopped:
        remarks.append("The factory was stopped where it began to run the pipeline.")
    facts = PipelineFacts(
        graph.dali_version,
        videos.by_reader if videos else (),
        bool(videos and videos.roots),
        factory.is_watched,
    )
    return Taken(merged, [*remarks, *readers.remarks_on(reader)], videos, factory.target, facts)


def _base_dirs(factory: Factory, graph: Graph) -> list[str]:
    """Return the folders from which training may be run, the likeliest first."""
    file = factory.target.rpartition(":")[0]
    return [graph.working_dir, *([os.path.dirname(file)] if file.endswith(".py") else [])]


def _merged(
    own: Mapping[str, Any], values: Mapping[str, Any], flags: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the options with the reader's own filled in, and the flags that differ from the reader."""
    given = {name: values[name] for name in _WITH_OWN_FLAGS if name in flags and values.get(name) is not None}
    options = dict(values.get("loader_options") or {})
    if "loader_options" in flags:
        given |= {key: value for key, value in options.items() if key in DALI_OPTIONS}
        if unit := readers.list_format_in(options):
            given.setdefault("list_format", unit)
    # What the settings file says of DALI would otherwise stand in for a default that the pipeline relies on.
    options = {key: value for key, value in options.items() if key not in DALI_OPTIONS}
    merged = dict(values)
    for name, value in {**own, **given}.items():
        if name in _WITH_OWN_FLAGS:
            merged[name] = value
        else:
            options[name] = value
    overridden = [f"{name}={value}" for name, value in given.items() if own.get(name) != value]
    return merged | {"loader_options": options}, overridden


def _loaders_and_forecast(
    reader: Reader, factory: Factory, graph: Graph, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the options that name the reader as a loader, beside any others that the user named.

    `dali` means just that reader, and `dali@VERSION` that reader in another release.
    """
    name, named = readers.loader_of(reader), values.get("loaders") or ()
    own, others = [], []
    environments: list[str | None] = []
    for spec in [named] if isinstance(named, str) else named:
        loader, environment = split_spec(spec)
        if loader in (name, "dali"):
            environments.append(environment)
        else:
            others.append(spec)
    if reader.is_legacy and values["device"] == "cpu":
        name = "dali"  # whose other reader runs there
    for environment in environments or [None]:
        place = environment or factory.environment
        own.append(f"{name}@{place}" if place else name)
    forecast = values.get("forecast_dali")
    if reader.is_legacy and not any(environments):
        forecast = forecast or graph.dali_version
    return {"loaders": tuple(dict.fromkeys([*own, *others])), "forecast_dali": forecast}


def _remarks_on_videos(videos: ReaderVideos, list_format: str | None, working_dir: str) -> Iterator[str]:
    unit = f", with ranges in {'frames' if list_format == FRAMES else 'seconds'}" if list_format else ""
    yield f"Its videos: {' and '.join(videos.origins)}{unit}."
    if videos.base_dir != working_dir:
        yield f"Its relative paths lead nowhere from here, so they were taken from {videos.base_dir}."
