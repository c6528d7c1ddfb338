"""A path on each line, then any fields: plain lists, DALI, PySlowFast, pytorchvideo, mmaction2 and UCF101."""

import itertools
import os
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.dali_syntax import has_space, read_as_dali
from vidcheck.sources.lists.rows import ListFormat, Row, is_fence, is_path_key
from vidcheck.sources.storage.endings import VIDEO_ENDINGS
from vidcheck.sources.storage.urls import is_url

_ENDINGS = "|".join(sorted(ending[1:] for ending in VIDEO_ENDINGS))
# A video's ending shows where its path stops, whatever the separator and whatever spaces the path holds.
_PATH_END = re.compile(rf"\.(?:{_ENDINGS})(?:\?[^\s,|\"']+)?(?=$|[\s,;|:\"'])", re.IGNORECASE)
# A line that has only one reading, as nearly all of a long list have.
_PLAIN_PATH = re.compile(rf"[\w/.-]+\.(?:{_ENDINGS})(?=[\d\s,.-]*$)(?![\d.-])")
_QUOTED = re.compile(r"""(["'])((?:(?!\1).|\1\1)+)\1(?=$|[\s,;|])""")
_SEPARATORS = re.compile(r"""[\s,;|:"']+""")
_FIELD_START = re.compile(r"""[\t,;|]\s*["']?""")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_LAST_NUMBER = re.compile(rf"""(?<=[^\s,;|])[\s,;|]+"?{_NUMBER}"?[\s,;|]*$""")
_URL_TO_THE_END = re.compile(r"\w+://[^\s,|\"']+$")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_BLANK = ' \t\r\n,;|"\xa0\ufeff\x1a'
_MAX_PATH_CHARACTERS = 8192
_MAX_TITLE_ROWS = 20
_MAX_READINGS = 8


class Lines(ListFormat):
    """A list whose fields have no names."""

    names_its_fields = False

    def rows(self) -> Iterator[Row]:
        first_entry = self._first_entry()
        for number, line in enumerate(self.text.lines(), 1):
            content = line.strip(_BLANK) and line.strip().lstrip("\ufeff")
            if content.startswith(('{"', "[{")):
                raise self.text.error(number, "JSON starts here, below other text; remove what is above it")
            if not content or number < first_entry or is_fence(content):
                yield self._without_video(number, line)
                continue
            if len(content) > _MAX_PATH_CHARACTERS:
                raise self.text.error(number, f"it is past the limit of {_MAX_PATH_CHARACTERS:,} characters")
            start, end, path = self._locate(content)
            if content.startswith("#") and not self.resolver.exists(path):
                yield self._without_video(number, line)
            elif self.syntax.is_for_dali:
                read = read_as_dali(line, content[start:end], path, self.resolver, number == 1)
                yield Row(number, line, (path,), read.numbers, dali_fault=read.fault)
            else:
                further = (other for *_, other in self._further_videos(content, end))
                yield Row(number, line, (path, *further), _numbers(content[end:]))

    def swapped(self, row: Row, replacements: Mapping[Address, Address]) -> Row:
        content = row.raw.strip().lstrip("\ufeff")
        first, changed = self._locate(content), content
        for start, end, path in reversed([first, *self._further_videos(content, first[1])]):
            if path in replacements:
                written = self.resolver.written_like(content[start:end], replacements[path])
                if self.syntax.is_for_dali and has_space(written):
                    cause = f"DALI could not read its new path {written!r}; choose a folder without spaces"
                    raise self.text.error(row.line, cause)
                changed = changed[:start] + written + changed[end:]
        return row._replace(raw=row.raw.replace(content, changed, 1))

    def write(self, rows: Iterable[Row], output: BinaryIO) -> None:
        if self.syntax.is_for_dali and self.text.encoding == "utf-8-sig":
            # DALI would take the byte order mark for part of whichever row now comes first.
            output.writelines(row.raw.encode("utf-8", "surrogateescape") for row in rows)
        else:
            super().write(rows, output)

    def _without_video(self, number: int, line: str) -> Row:
        """Return the row for a blank line, a title or a comment."""
        if self.syntax.allows_comments or not line.strip(string.whitespace):
            return Row(number, line, is_header=True)
        return Row(number, line, unread="DALI knows no titles or comments, and takes it for a video")

    def _further_videos(self, content: str, position: int) -> Iterator[tuple[int, int, Address]]:
        """Yield a line's further videos. A bare name that is no file may be a caption's."""
        for ending in _PATH_END.finditer(content, position):
            starts = [gap.end() for gap in _SEPARATORS.finditer(content, position, ending.start())]
            spans = [(start, ending.end()) for start in starts[-_MAX_READINGS:]]
            places = [(*span, self.resolver.resolve(content[slice(*span)])) for span in spans]
            position = ending.end()
            if is_url(content) and (url := _URL_TO_THE_END.search(content, 0, ending.end())):
                yield *url.span(), self.resolver.resolve(url[0])
            elif found := next((place for place in places if self.resolver.exists(place[2])), None):
                yield found
            elif places and re.match(r"(?!//).*/", content[slice(*spans[-1])]):  # a path, and no address
                yield places[-1]

    def _first_entry(self) -> int:
        """Return where the entries start. The lines above are a title or a header."""
        above: list[tuple[int, str]] = []
        for number, line in enumerate(itertools.islice(self.text.lines(), _MAX_TITLE_ROWS), 1):
            content = line.strip()[:_MAX_PATH_CHARACTERS]
            if not content.strip(_BLANK) or content.startswith("#"):
                continue
            path = self._locate(content)[2]
            first, *fields = content.split()
            is_pathlike = all(map(_IS_NUMBER, fields)) and len(fields) + ("/" in first) >= 2
            if _PATH_END.search(content) or is_pathlike or self.resolver.exists(path):
                return next((place for place, other in above if self._is_like(other, content)), number)
            above.append((number, content))
        return 1

    def _is_like(self, content: str, entry: str) -> bool:
        """Return whether a line has an entry's form, as that of a missing file has and a title has not."""
        (start, end, _), (_, entry_end, entry_path) = self._locate(content), self._locate(entry)
        name, fields = content[start:end], len(_numbers(content[end:]))
        has_same_fields = fields == len(_numbers(entry[entry_end:])) and bool(
            fields or not content[end:].strip(_BLANK)
        )
        is_a_name = re.search(r"[\d/.]", name) or not (
            os.path.splitext(str(entry_path))[1] or is_path_key(name)
        )
        return bool(
            has_same_fields
            and is_a_name
            and not _SEPARATORS.search(name.replace("://", ""))
            and not is_fence(name)
        )

    def _locate(self, content: str) -> tuple[int, int, Address]:
        """Return where the path starts and ends in the line, and the file that it means."""
        if plain := _PLAIN_PATH.match(content):
            return 0, plain.end(), self.resolver.resolve(plain[0])
        spans = list(itertools.islice(_readings(content), _MAX_READINGS))
        quote = content[0] if content[0] in "\"'" else ""
        texts = (content[start:end].replace(2 * quote, quote) for start, end in spans)
        located = [(*span, self.resolver.resolve(text)) for span, text in zip(spans, texts, strict=True)]
        if len(located) == 1:
            return located[0]
        return next((place for place in located if self.resolver.exists(place[2])), located[0])


def _readings(content: str) -> Iterator[tuple[int, int]]:
    """Yield each span that could be the path, the likeliest first."""
    quoted = _QUOTED.match(content)
    ends = [match.end() for match in _PATH_END.finditer(content)]
    if is_url(content) and not ends:
        yield 0, len(re.split(r"[\s,|]", content)[0])
    elif quoted and (not ends or quoted.end(2) in ends):
        yield quoted.span(2)
    elif ends:
        for end in reversed(ends):
            is_inside_quotes = quoted is not None and end < quoted.end()
            yield 1 if is_inside_quotes else 0, end
        yield from ((field.end(), ends[0]) for field in _FIELD_START.finditer(content, 0, ends[0]))
    else:
        cuts = [len(content.rstrip(",;|"))]
        while len(cuts) < _MAX_READINGS and (number := _LAST_NUMBER.search(content, 0, cuts[-1])):
            cuts.append(number.start())
        yield from ((0, cut) for cut in reversed(cuts))


def _numbers(rest: str) -> tuple[float, ...]:
    """Return the fields as numbers, or nothing unless every field is one."""
    if "," in rest and rest.lstrip("\"' ")[:1] != ",":
        rest = _DECIMAL_COMMA.sub(".", rest)  # the comma is not this line's separator
    fields = [field for field in _SEPARATORS.split(rest) if field]
    return tuple(map(float, fields)) if all(map(_IS_NUMBER, fields)) else ()
