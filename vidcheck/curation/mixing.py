"""Which codecs and sizes meet in one reader. `fn.readers.video` refuses videos of several codecs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.steps import column_of_source
from vidcheck.curation.verdicts import Policy
from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.results.assessment import has_lost_data, needs_fix
from vidcheck.results.manifests import Manifest
from vidcheck.results.records import Record, is_depth_format

_MAX_SIZES = 1000
_CODEC_OF_COPIES = "h264"  # that of a re-encode, unless one is asked for


class Formats(NamedTuple):
    """How many videos of one reader have each codec and each size. Those that have lost data are left out."""

    codecs: Counter[str]
    sizes: Counter[str]
    codecs_once_mended: set[str]


def names_legacy_reader(manifests: Sequence[Manifest]) -> bool:
    """Return whether a run has `fn.readers.video` among its loaders, and does not merely forecast it."""
    return any(info.name == FORECAST_LOADER for one in manifests for info in one.environment.loaders)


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
        return [_formats_of(checked.runs)]
    curator = Curator(checked, Policy())
    units = (
        (unit for source in sources for unit in column_of_source(source, curator).units())
        for sources in readers
    )
    return [
        _formats_of(checked.runs.get(address) for unit in some for address, _ in unit.videos)
        for some in units
    ]


def _formats_of(records: Iterable[Record | None]) -> Formats:
    formats = Formats(Counter(), Counter(), set())
    for record in filter(None, records):
        video = record.video
        if video is None or is_depth_format(video.pixel_format):
            continue
        if record.status != "ok" and has_lost_data(record.findings):
            continue
        formats.codecs[video.codec] += 1
        if (size := f"{video.width}x{video.height}") in formats.sizes or len(formats.sizes) < _MAX_SIZES:
            formats.sizes[size] += 1
        formats.codecs_once_mended.add(video.codec)
        if record.status != "ok" and needs_fix(record.findings) and not (record.fix and record.fix.lossless):
            formats.codecs_once_mended.add(_CODEC_OF_COPIES)
    return formats


def has_mixed_codecs(formats: Iterable[Formats]) -> bool:
    return any(len(one.codecs) > 1 for one in formats)


def would_mix_codecs(formats: Iterable[Formats]) -> bool:
    """Return whether some reader has several codecs, or would have once its faulty videos are re-encoded."""
    return any(len(one.codecs_once_mended) > 1 for one in formats)


def common_codec(formats: Sequence[Formats]) -> str | None:
    """Return the commonest codec among those that `fix` can write, or None if there is no video."""
    from vidcheck.checks.traits.encoding import ENCODERS  # which brings in PyAV

    codecs: Counter[str] = sum((one.codecs for one in formats), Counter())
    return max(ENCODERS, key=codecs.__getitem__) if codecs else None
