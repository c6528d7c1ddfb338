"""The items that one run takes from its corpus, after `--exclude`, `--shard` and `--sample`."""

from collections.abc import Iterator

from vidcheck.run.request import Scope
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.items import Item, Unreadable
from vidcheck.sources.partitions import PartitionSelector, is_in_sample, sample_cutoff


class Selection:
    """The part of a corpus that a run checks."""

    def __init__(self, corpus: Corpus, scope: Scope) -> None:
        self._corpus, self._rules = corpus, scope.rules
        self._takes_every_item = scope.shard is None and not scope.rules.exclude
        self.partition = PartitionSelector(scope.shard, corpus.root, corpus.archives)
        self.excluded = 0  # as counted by the latest pass of `items`
        self.sample_cutoff: int | None = None
        if scope.sample:
            keys = (item.key for item in corpus.items() if not self.excludes(item.address))
            self.sample_cutoff = sample_cutoff(keys, scope.sample)

    def count(self) -> int | None:
        """Return how many items there are, or None if only reading the archives would tell."""
        if self._corpus.archives:
            return None
        if self._takes_every_item:
            return len(self._corpus.uses)
        return sum(1 for _ in self.items())

    def items(self, reader: ArchiveReader | None = None, *, opens_archives: bool = True) -> Iterator[Item]:
        """Yield the items of this run's partition that are not excluded, and count the excluded."""

        def is_wanted(archive: Address) -> bool:
            return opens_archives and self.partition.reaches_into(archive) and not self.excludes(archive)

        self.excluded = sum(self.excludes(Address(archive)) for archive in self._corpus.archives)
        for item in self._corpus.items(is_wanted, reader):
            if self.excludes(item.address):
                self.excluded += 1
            elif self.partition.has(item.address):
                yield item

    def excludes(self, address: Address) -> bool:
        if not self._rules.exclude:
            return False
        return self._rules.excludes(address.key_under(self._corpus.root), address)

    def is_sampled(self, item: Item) -> bool:
        """Return whether the item is to be checked. One that is known to be unreadable is always reported."""
        return is_in_sample(item.key, self.sample_cutoff) or isinstance(item, Unreadable)

    def ignored_codes(self, item: Item) -> tuple[str, ...]:
        return self._rules.ignored_codes(item.key, item.address)
