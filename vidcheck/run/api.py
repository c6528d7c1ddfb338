"""`vidcheck.check`."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping

from vidcheck.loaders.pipelines.taking import take_pipeline
from vidcheck.options import DEFAULT_TIMEOUT_SECONDS, given_among, values_for
from vidcheck.results.records import Record
from vidcheck.results.settings import Device, settings_of
from vidcheck.run.job import Job
from vidcheck.run.request import scope_from, with_pipeline

StrPath = str | os.PathLike[str]


def check(
    sources: StrPath | Iterable[StrPath] = (),
    *,
    loaders: str | Iterable[str] | None = None,
    pipeline: str | None = None,
    pipeline_args: Mapping[str, object] | None = None,
    reader: str | None = None,
    device: Device = "auto",
    loader_options: Mapping[str, object] | None = None,
    sequence_length: int | None = None,
    stride: int = 1,
    seeks: bool = True,
    forecast_dali: str | None = None,
    quick: bool = False,
    suspects: bool = False,
    sample: int | None = None,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    min_psnr: float | None = None,
    out: StrPath | None = None,
    root: StrPath | None = None,
    together: bool = False,
    tolerance: float | None = None,
    require: str | Iterable[str] | None = None,
) -> Iterator[Record]:
    """Check videos, and yield a record for each as it finishes.

    Each argument is the flag of that name, but nothing is stored unless `out` is given. With `pipeline`,
    there need be no sources.
    A bad video is a record, never an exception. A bad request raises ValueError, and a machine that cannot
    do the job raises RuntimeError.
    """
    arguments = dict(locals())  # but for the sources, each has the name of an option
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    texts = [os.fspath(path) for path in paths]
    taken = take_pipeline(arguments, given_among(arguments), texts, os.getcwd())
    settings = settings_of(**values_for("settings", taken.values))
    job = Job(with_pipeline(scope_from(texts, taken.values), taken), settings)
    if job.corpus.is_empty:
        warnings.warn(job.nothing_found(), stacklevel=2)
    elif job.corpus.unread_rows:
        warnings.warn(" ".join(job.corpus.remarks), stacklevel=2)
    return _records_of(job)


def _records_of(job: Job) -> Iterator[Record]:
    yield from job.records()
    yield from job.mixes
    if job.corpus.archives and not job.total:
        warnings.warn(job.nothing_found(), stacklevel=2)
