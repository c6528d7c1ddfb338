"""Which codecs and sizes meet in one reader. `fn.readers.video` refuses videos of several codecs."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.steps import column_of_source
from vidcheck.curation.verdicts import CodecOf, Policy
from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.results.assessment import has_lost_data, needs_fix
from vidcheck.results.manifests import Manifest
from vidcheck.results.records import Record, is_depth_format
from vidcheck.system.index import Index

_MAX_SIZES = 1000
_CODEC_OF_COPIES = "h264"  # that of a re-encode, unless one is asked for


class Formats(NamedTuple):
    """How many videos of one reader have each codec and each size. Those that have lost data are left out."""

    codecs: Counter[str]
    sizes: Counter[str]
    codecs_once_mended: set[str]
    paths: Container[str] | None = None  # of their records, unless they are all the run's

    @property
    def common_codec(self) -> str:
        """The commonest codec among those that `fix` can write."""
        from vidcheck.checks.traits.encoding import ENCODERS  # which brings in PyAV

        return max(ENCODERS, key=self.codecs.__getitem__)


def names_legacy_reader(manifests: Sequence[Manifest]) -> bool:
    """Return whether a run has `fn.readers.video` among its loaders, or in its pipeline."""
    is_pipelines = any(one.pipeline.dali_version and one.environment.forecasts for one in manifests)
    return is_pipelines or any(
        info.name == FORECAST_LOADER for one in manifests for info in one.environment.loaders
    )


def stands_for_legacy_reader(manifests: Sequence[Manifest]) -> bool:
    """Return whether a run names that reader, or forecasts it for more than want of any other loader."""
    return names_legacy_reader(manifests) or any(
        one.environment.forecasts
        and (one.settings.forecast_dali or any(info.name != "pyav" for info in one.environment.loaders))
        for one in manifests
    )


def formats_by_reader(checked: CheckedCorpus) -> list[Formats]:
    """Return the formats of each reader of a pipeline. Without several readers, all videos share one."""
    readers = dict.fromkeys(sources for one in checked.manifests for sources in one.pipeline.by_reader)
    if not readers:
        return [_formats_of(checked.runs, None)]
    curator = Curator(checked, Policy())
    units = (
        (unit for source in sources for unit in column_of_source(source, curator).units())
        for sources in readers
    )
    return [
        _formats_of((checked.runs.get(address) for unit in some for address, _ in unit.videos), Index())
        for some in units
    ]


def _formats_of(records: Iterable[Record | None], paths: Index[str, None] | None) -> Formats:
    formats = Formats(Counter(), Counter(), set(), paths)
    for record in filter(None, records):
        video = record.video
        if video is None or is_depth_format(video.pixel_format):
            continue
        if record.status != "ok" and has_lost_data(record.findings):
            continue
        if paths is not None:
            paths.add(record.path, None)
        formats.codecs[video.codec] += 1
        if (size := f"{video.width}x{video.height}") in formats.sizes or len(formats.sizes) < _MAX_SIZES:
            formats.sizes[size] += 1
        formats.codecs_once_mended.add(video.codec)
        if record.status != "ok" and needs_fix(record.findings) and not (record.fix and record.fix.lossless):
            formats.codecs_once_mended.add(_CODEC_OF_COPIES)
    return formats


def with_mixed_codecs(formats: Iterable[Formats]) -> list[Formats]:
    return [one for one in formats if len(one.codecs) > 1]


def mixed_once_mended(formats: Iterable[Formats]) -> list[Formats]:
    """Return the readers that have several codecs, or would have once their faulty videos are re-encoded."""
    return [one for one in formats if len(one.codecs_once_mended) > 1]


def codec_rule(formats: Sequence[Formats]) -> CodecOf:
    """Return the function that gives each video of these readers the commonest codec of its reader."""
    choices = [(one.paths, one.common_codec) for one in formats]
    return lambda record: next(
        (codec for paths, codec in choices if paths is None or record.path in paths), None
    )
