"""One thing to check."""

import msgspec


class Item(msgspec.Struct, frozen=True, kw_only=True):
    path: str  # absolute
    name: str  # relative to the run's root
    only_if_suspect: bool = False
