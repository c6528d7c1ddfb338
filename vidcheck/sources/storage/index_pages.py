"""The files and subfolders that a web server's page for a folder links to."""

import html.parser
from collections.abc import Iterator
from urllib.parse import unquote, urljoin, urlsplit

from vidcheck.sources.storage.urls import split_query, with_query


class _Links(html.parser.HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.targets += [value for name, value in attrs if name == "href" and value]


def urls_below(folder_url: str, page: str) -> Iterator[str]:
    """Yield the links that lead below the folder, whose path ends in a slash, with its password and query."""
    folder, query, _ = split_query(folder_url)
    base, links = urlsplit(folder), _Links()
    above = [unquote(name) for name in base.path.split("/")[:-1]]
    links.feed(page)
    for target in links.targets:
        try:
            link = urlsplit(urljoin(folder, target))
        except ValueError:  # it is no URL
            continue
        names = link.path.split("/")
        below = "/".join(names[len(above) :])
        is_inside = [unquote(name) for name in names[: len(above)]] == above
        if below and is_inside and link.netloc.rpartition("@")[2] == base.netloc.rpartition("@")[2]:
            yield with_query(folder + below, link.query or query)
