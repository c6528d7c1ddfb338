"""Write the findings page and the glossary, and given `cpu` or `gpu`, that loader table from real runs."""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import vidcheck
from vidcheck.results.catalogue import catalogue, glossary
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
        "These are the codes that vidcheck prints. `vidcheck explain CODE` shows one of them, and the",
        "[glossary](glossary.md) defines the terms.",
    ]
    for group, entries in groupby(catalogue().items(), key=lambda entry: entry[1].group):
        lines += ["", f"## {group}", "", "| Code | Meaning | Why | What to do |", "|---|---|---|---|"]
        for code, entry in entries:
            prevention = f"<br>To prevent it: {entry.prevention}" * bool(entry.prevention)
            lines.append(f"| `{code}` | {entry.meaning} | {entry.why} | {entry.advice}{prevention} |")
    return "\n".join(lines) + "\n"


def glossary_page() -> str:
    rows = "".join(f"| {term} | {meaning} |\n" for term, meaning in glossary().items())
    return f"# Glossary\n\n| Term | Meaning |\n|---|---|\n{rows}"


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
    (DOCS / "glossary.md").write_text(glossary_page())
    for name in sys.argv[1:]:
        table = "".join(f"| {' | '.join(row)} |\n" for row in loader_rows("gpu" if name == "gpu" else "cpu"))
        page, place = DOCS / "loader-faults.md", f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        page.write_text(re.sub(place, table, page.read_text()))
