"""The docs' examples run: each `sh` block, with each Python block saved under its title.

Each `text` block is real output of the commands, in which "…" stands for what is left out.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, needs, vidcheck

from vidcheck.results.catalogue import catalogue

PAGES = [ROOT / "README.md", ROOT / "sample_videos/README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_FFMPEG = ("fixing", "scale", "encoding")
WITH_EXAMPLES = [
    pytest.param(
        page, id=page.stem, marks=pytest.mark.ffmpeg if page.stem in NEED_FFMPEG else pytest.mark.slow
    )
    for page in PAGES[1:]  # the README installs, so its test is among those of packaging
    if "```sh\n" in page.read_text()
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, corpus, tmp_path):
    needs("dali", "decord", "opencv")
    corpus("h264_clean.mp4", "h264_edit_list.mp4", folder="videos")
    text, env = (
        page.read_text(),
        {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
    )
    for name, code in re.findall(r'```python title="(.*?)"\n(.*?)```', text, re.DOTALL):
        (tmp_path / name).write_text(code)
    printed = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        done = subprocess.run(shlex.split(line), cwd=tmp_path, env=env, capture_output=True, text=True)
        meets_a_fault = re.match(r"vidcheck (check videos (?!--quick)|inspect|diff|dataset|watch)", line)
        assert done.returncode == bool(meets_a_fault), (line, done.stdout, done.stderr)
        assert "Traceback" not in done.stderr
        printed += done.stdout
    for piece in re.split("[\n…]", "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL))):
        assert piece in printed


def test_the_manual_can_be_read_in_an_evening():
    written = [page for page in PAGES if page.stem not in ("findings", "glossary")]
    assert sum(len(page.read_text().split()) for page in written) < 20_000


def test_every_flag_and_link_in_the_docs_exists():
    helps = {}
    for page in PAGES:
        text = page.read_text()
        blocks = "".join(re.findall(r"```(?:sh|console|bash)\n(.*?)```", text, re.DOTALL))
        for command, rest in re.findall(r"^[$ ]*vidcheck (\w+)(.*)", blocks, re.MULTILINE):
            helps[command] = helps.get(command) or vidcheck(command, "--help").out
            assert all(flag in helps[command] for flag in re.findall(r"--[\w-]+", rest)), (page, rest)
        for target, anchor in re.findall(r"\]\(([^#)]*)#?(.*?)\)", text):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            assert not anchor or anchor in _anchors(linked), (page, anchor)


def _anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_findings_page_is_the_catalogue():
    writers = runpy.run_path(ROOT / "docs/write_tables.py")
    for name in ("findings", "glossary"):
        assert (ROOT / f"docs/{name}.md").read_text() == writers[f"{name}_page"]()


def test_every_code_in_the_source_is_in_the_catalogue():
    source = "".join(path.read_text() for path in (ROOT / "vidcheck").rglob("*.py"))
    makers = r"(?:\bcode=|(?:_note|_found|_predict|diagnosis|BadFileError|FrameFault|AppearanceWarning)\(\s*)"
    used = set(re.findall(makers + r'"([a-z-]+)"', source))
    assert len(used) > 50
    assert used <= catalogue().keys()
