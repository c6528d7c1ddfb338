"""Look-ups that go to a temporary file, so that memory does not grow with the size of a corpus."""

import itertools
import operator
import os
import pickle
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO, Any, Generic, TypeVar

from vidcheck.errors import CannotCheckError

K = TypeVar("K")
V = TypeVar("V")

_ROWS_AT_A_TIME = 2000
_AFTER_ALL = b"\xff"  # which UTF-8 never has
_BY_KEY = "SELECT key, value FROM entry WHERE key >= ? AND key < ? ORDER BY key, rowid"
_AS_ADDED = """
    SELECT key, value FROM (SELECT key, min(rowid) AS first FROM entry GROUP BY key) JOIN entry USING (key)
    ORDER BY first, entry.rowid
"""


class Index(Generic[K, V]):
    """A list of values for each key. Keys are text, unless a subclass says how they become text.

    SQLite keeps it in a file without a name, which no kill leaves behind. A small one never leaves memory.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE entry (key, value); CREATE INDEX by_key ON entry (key)"
        )
        self._lock = threading.RLock()
        # Rows go in faster many at a time, and the newest are those most often asked for.
        self._pending: dict[bytes, list[bytes]] = {}
        self._pending_rows = self._stored_rows = 0

    def __del__(self) -> None:
        self._database.close()

    def __bool__(self) -> bool:
        return bool(self._pending_rows or self._stored_rows)

    def __len__(self) -> int:
        return int(next(self._rows("SELECT count(DISTINCT key) FROM entry"))[0])

    def __contains__(self, key: Any) -> bool:
        return bool(self._pickles_of(key))

    def __iter__(self) -> Iterator[K]:
        """Yield each key once, in the order in which they were first added."""
        rows = self._rows("SELECT key FROM entry GROUP BY key ORDER BY min(rowid)")
        return (self._decoded(key) for (key,) in rows)

    def add(self, key: K, value: V) -> None:
        with self._lock:
            self._pending.setdefault(self._encoded(key), []).append(pickle.dumps(value))
            self._pending_rows += 1
            if self._pending_rows >= _ROWS_AT_A_TIME:
                self._store_pending()

    def values_of(self, key: K) -> list[V]:
        """Return the values of a key, the oldest first."""
        return list(map(pickle.loads, self._pickles_of(key)))

    def newest(self, key: K) -> V | None:
        """Return the value that was last added for a key, or None if it has none."""
        pickles = self._pickles_of(key)
        return pickle.loads(pickles[-1]) if pickles else None

    def as_added(self) -> Iterator[tuple[K, list[V]]]:
        """Yield each key with its values, in the order in which the keys were first added."""
        return self._grouped(self._rows(_AS_ADDED))

    def by_key(self, prefix: str = "") -> Iterator[tuple[K, list[V]]]:
        """Yield each key whose text starts with the prefix, with its values, in the order of the keys."""
        start = prefix.encode(errors="surrogatepass")
        return self._grouped(self._rows(_BY_KEY, start, start + _AFTER_ALL))

    def _text_of(self, key: Any) -> Any:
        return key

    def _key_of(self, text: str) -> Any:
        return text

    def _encoded(self, key: K) -> bytes:
        text: str = self._text_of(key)
        return text.encode(errors="surrogatepass")

    def _decoded(self, stored: bytes) -> K:
        key: K = self._key_of(stored.decode(errors="surrogatepass"))
        return key

    def _pickles_of(self, key: K) -> list[bytes]:
        encoded = self._encoded(key)
        with self._lock:
            pending = self._pending.get(encoded, [])
            if not self._stored_rows:
                return pending
            rows = self._database.execute("SELECT value FROM entry WHERE key = ? ORDER BY rowid", (encoded,))
            return [*(value for (value,) in rows), *pending]

    def _grouped(self, rows: Iterator[Any]) -> Iterator[tuple[K, list[V]]]:
        for key, group in itertools.groupby(rows, operator.itemgetter(0)):
            yield self._decoded(key), [pickle.loads(value) for _, value in group]

    def _rows(self, query: str, *arguments: bytes) -> Iterator[Any]:
        with self._lock:
            self._store_pending()
            try:
                return iter(self._database.execute(query, arguments))
            except sqlite3.OperationalError as error:
                raise _no_room(error) from None

    def _store_pending(self) -> None:
        rows = ((key, value) for key, values in self._pending.items() for value in values)
        try:
            self._database.executemany("INSERT INTO entry VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise _no_room(error) from None
        self._stored_rows += self._pending_rows
        self._pending, self._pending_rows = {}, 0


class Spool(Generic[V]):
    """A list that can only grow and be read from its start. All but its newest values are on disk."""

    def __init__(self, values: Iterable[V] = (), at_a_time: int = 200) -> None:
        self._at_a_time = at_a_time
        self._file: IO[bytes] | None = None
        self._batch_bytes: list[int] = []
        self._pending: list[V] = []
        for value in values:
            self.add(value)

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()

    def __len__(self) -> int:
        return len(self._batch_bytes) * self._at_a_time + len(self._pending)

    def __iter__(self) -> Iterator[V]:
        offset = 0
        for size_bytes in self._batch_bytes:
            assert self._file is not None
            yield from pickle.loads(os.pread(self._file.fileno(), size_bytes, offset))
            offset += size_bytes
        yield from self._pending

    def add(self, value: V) -> None:
        self._pending.append(value)
        if len(self._pending) < self._at_a_time:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._batch_bytes.append(self._file.write(pickle.dumps(self._pending)))
            self._file.flush()
        except OSError as error:
            raise _no_room(error) from None
        self._pending = []


def _no_room(error: Exception) -> CannotCheckError:
    return CannotCheckError(f"the corpus's index cannot be written ({error}); set TMPDIR to a larger folder")
