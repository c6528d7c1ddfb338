"""What text calls a loader. One that runs in another interpreter goes by its release, not by that path."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from vidcheck.results.records import LoaderResult, Record
from vidcheck.results.settings import LoaderInfo


def release_names(loaders: Iterable[LoaderInfo | LoaderResult]) -> dict[str, str]:
    """Return a name for each id that has an interpreter's path, if its release tells it from the others."""
    loaders = list(loaders)
    if all("/" not in one.id for one in loaders):
        return {}
    releases = {(one.id, f"{one.name} {one.version}"): one for one in loaders if one.version}
    shared = Counter(part for pair in releases for part in pair)
    return {
        loader_id: name
        for (loader_id, name), one in releases.items()
        if "/" in loader_id.removeprefix(one.name) and shared[loader_id] == shared[name] == 1
    }


def with_release_names(record: Record) -> Record:
    """Return the record as text shows it."""
    if not (names := release_names(record.loaders)):
        return record
    return replace(
        record,
        loaders=tuple(replace(one, id=names.get(one.id, one.id)) for one in record.loaders),
        findings=tuple(
            replace(one, loader=names.get(one.loader or "", one.loader)) for one in record.findings
        ),
    )


def where_they_ran(names: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each interpreter whose path the names leave out."""
    by_python: dict[str, list[str]] = {}
    for loader_id, name in names.items():
        by_python.setdefault(loader_id.partition("@")[2], []).append(name)
    return (f"{', '.join(named)} ran in {python}." for python, named in by_python.items())
