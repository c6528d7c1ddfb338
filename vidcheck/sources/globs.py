"""Which videos the user's patterns pick out, to exclude them or to ignore some of their findings."""

import fnmatch
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vidcheck.sources.addresses import Address
from vidcheck.sources.patterns import with_tags_escaped
from vidcheck.sources.storage.urls import is_url


@dataclass(frozen=True, kw_only=True)
class PathRules:
    """A pattern starts at the root or at one of `base_dirs`. One without a slash matches at any depth."""

    exclude: Sequence[str] = ()
    ignore: Sequence[str] = ()
    per_file_ignores: Mapping[str, Sequence[str]] = field(default_factory=dict)
    base_dirs: Sequence[str] = ()  # the current folder, and that of the settings file

    def excludes(self, key: str, address: Address) -> bool:
        return any(self._matches(pattern, key, address) for pattern in self.exclude)

    def ignored_codes(self, key: str, address: Address) -> tuple[str, ...]:
        own = (
            codes for pattern, codes in self.per_file_ignores.items() if self._matches(pattern, key, address)
        )
        return (*self.ignore, *(code for codes in own for code in codes))

    def _matches(self, pattern: str, key: str, address: Address) -> bool:
        pattern = pattern.rstrip("/")
        bases = (os.path.join(base, "") for base in self.base_dirs)
        text = str(address)
        relative = {key, *(text.removeprefix(base) for base in bases if text.startswith(base))}
        names = {text} if pattern.startswith("/") or is_url(pattern) else relative
        wholes = [whole for name in names for whole in _with_holders(name, address.member)]
        if "/" not in pattern:
            wholes += [whole.rpartition("/")[2] for whole in wholes]
            wholes += filter(None, [address.member])
        pattern = pattern.removeprefix("./")
        # A name such as `clip [x1].mp4` is meant as it stands, and `**/` can stand for no folder at all.
        return pattern in wholes or any(
            fnmatch.filter(wholes, with_tags_escaped(one)) for one in {pattern, pattern.replace("**/", "")}
        )


def _with_holders(name: str, member: str | None) -> Iterator[str]:
    """Yield the name, any archive that it is in, and each folder above."""
    yield name
    if member is not None:
        name = name.removesuffix(f"#{member}")
    while name:
        yield name
        name = name.rpartition("/")[0]
