"""Which settings each item is checked with. A LeRobot dataset's videos are read as lerobot reads them."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from vidcheck.loaders.option_checks import UnusedOptionsError
from vidcheck.loaders.specs import first_installed, name_in
from vidcheck.results.settings import Settings
from vidcheck.run.request import without_loader_options
from vidcheck.run.selection import Selection
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.items import Item
from vidcheck.system.interpreters import active_python


@dataclasses.dataclass(frozen=True)
class Group:
    """The items that share settings, and with them workers, a manifest and a fingerprint."""

    settings: Settings
    has: Callable[[Address], bool] = lambda _address: True
    has_archives: bool = True

    def items(self, selection: Selection, reader: ArchiveReader | None = None) -> Iterator[Item]:
        return (
            item
            for item in selection.items(reader, opens_archives=self.has_archives)
            if self.has(item.address)
        )


def groups_of(corpus: Corpus, selection: Selection, settings: Settings) -> list[Group]:
    """Return the groups in the order that they are checked, which is the same in every partition.

    The group with the user's own settings comes last, since reports describe a run by its newest manifest.
    """
    cameras = {address for address in corpus.cameras if not selection.excludes(address)}
    if not cameras:
        return [Group(settings)]
    groups = []
    if depth := {address for address in cameras if corpus.cameras[address].is_depth}:
        groups.append(Group(_as_lerobot_loads_depth(settings), depth.__contains__, has_archives=False))
    as_lerobot = _as_lerobot_loads(settings)
    every = itertools.chain(corpus.uses, map(Address, corpus.archives))
    has_others = any(address not in cameras and not selection.excludes(address) for address in every)
    if as_lerobot == settings or not has_others:
        return [*groups, Group(as_lerobot, lambda address: address not in depth)]
    if colour := cameras - depth:
        groups.append(Group(as_lerobot, colour.__contains__, has_archives=False))
    return [*groups, Group(settings, lambda address: address not in cameras)]


def _as_lerobot_loads_depth(settings: Settings) -> Settings:
    """Return the settings for a depth camera, which lerobot reads through PyAV whatever its back end is."""
    loaders = tuple(loader for loader in settings.loaders if name_in(loader) == "pyav") or ("pyav",)
    return replace(settings, loaders=loaders, loader_options={"seek_early": True} | settings.loader_options)


def _as_lerobot_loads(settings: Settings) -> Settings:
    """Return the settings with lerobot's loader and options wherever the user chose none."""
    loaders = settings.loaders or (first_installed(("torchcodec", "pyav"), "video", active_python()),)
    options = {"seek_mode": "approximate"} if "torchcodec" in map(name_in, loaders) else {}
    return replace(settings, loaders=loaders, loader_options=options | settings.loader_options)


def with_own_options(groups: Sequence[Group], try_loaders: Callable[[Settings], None]) -> list[Group]:
    """Return the groups, each with just the loader options that its loaders take.

    Raises UsageError for an option that the loaders of no group take.
    """
    unused: list[Sequence[str]] = []
    loader_ids: list[str] = []
    known: set[str] = set()
    for group in groups:
        try:
            try_loaders(group.settings)
            unused.append(())
        except UnusedOptionsError as error:
            unused.append(error.options)
            loader_ids += error.loader_ids
            known.update(error.known)
    if unused_by_all := [option for option in unused[0] if all(option in some for some in unused)]:
        raise UnusedOptionsError(unused_by_all, list(dict.fromkeys(loader_ids)), sorted(known))
    return [
        dataclasses.replace(group, settings=without_loader_options(group.settings, options))
        for group, options in zip(groups, unused, strict=True)
    ]
