"""The table that `vidcheck inspect` shows. It is not stored."""

import msgspec

from vidcheck.results.records import Record


class Row(msgspec.Struct, frozen=True, kw_only=True):
    index: int
    pts: int | None = None
    is_keyframe: bool = False
    expected: int | None = None  # checksums
    delivered: int | None = None
    psnr_db: float | None = None
    in_order: str | None = None  # what came back
    after_seek: str | None = None


class LoaderTable(msgspec.Struct, frozen=True):
    loader_id: str
    rows: list[Row]


class Inspection(msgspec.Struct, frozen=True):
    record: Record
    tables: list[LoaderTable]
