"""Write the findings page from the catalogue, and the loader table for `cpu` or `gpu` from real runs."""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import vidcheck
from vidcheck.results.catalogue import catalogue
from vidcheck.results.settings import Device

DOCS = Path(__file__).parent
LOADERS = {
    "cpu": (
        "dali@1.35.0",
        "dali@2.0.0",
        "dali@2.4.0",
        "dali-decoder",
        "torchcodec",
        "decord",
        "opencv",
        "pyav",
    ),
    "gpu": ("dali@1.35.0", "dali@2.0.0", "dali@2.4.0", "dali-decoder@2.0.0", "dali-decoder@2.4.0"),
}


def findings_page() -> str:
    lines = [
        "# Findings",
        "",
        "`vidcheck explain CODE` prints the same. `make docs` writes this page from the catalogue.",
    ]
    for group, entries in groupby(catalogue().items(), key=lambda entry: entry[1].group):
        lines += ["", f"## {group}", "", "| Code | Meaning | Why | What to do |", "|---|---|---|---|"]
        lines += [f"| `{code}` | {entry.meaning} | {entry.why} | {entry.advice} |" for code, entry in entries]
    return "\n".join(lines) + "\n"


def loader_rows(device: Device) -> Iterator[list[str]]:
    checked = vidcheck.check(DOCS.parent / "sample_videos", loaders=LOADERS[device], device=device, timeout=3)
    records = sorted((record for record in checked if record.loaders), key=lambda record: record.path)
    yield ["Sample", *(f"{result.name} {result.version}" for result in records[0].loaders)]
    yield ["---"] * (1 + len(records[0].loaders))
    for record in records:
        codes = (
            [found.code for found in record.findings if found.loader == result.id]
            for result in record.loaders
        )
        yield [record.path, *(", ".join(dict.fromkeys(found)) or "right" for found in codes)]


if __name__ == "__main__":
    (DOCS / "findings.md").write_text(findings_page())
    device: Device = "gpu" if sys.argv[1:] == ["gpu"] else "cpu"
    table = "".join(f"| {' | '.join(row)} |\n" for row in loader_rows(device))
    page, place = DOCS / "loaders.md", f"(?s)(?<=<!-- {device} -->\n).*?(?=<!-- end -->)"
    page.write_text(re.sub(place, lambda _: table, page.read_text()))
