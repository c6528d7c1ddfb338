"""The run folder, under any order of writers and any cut."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidcheck import Record, open_run
from vidcheck.results.manifests import Manifest
from vidcheck.results.run_folder import RunWriter, create_run
from vidcheck.results.settings import Environment, Settings

MANIFEST = Manifest(
    started_at_ns=0,
    working_dir="/",
    sources=(),
    sources_digest="",
    items=0,
    settings=Settings(),
    environment=Environment(vidcheck_version="0", pyav_version="0"),
    fingerprint="",
)
NAMES = st.sampled_from(["a", "b"]) | st.binary(min_size=1, max_size=6).map(os.fsdecode)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), NAMES), min_size=1), st.integers(2, 200))
def test_the_newest_whole_record_of_each_path_wins(tmp_path_factory, writes, cut_bytes):
    create_run(run := tmp_path_factory.mktemp("run"), "/")
    writers, newest = [RunWriter(run, MANIFEST) for _ in range(4)], {}
    for time_ns, (writer, name) in enumerate(writes, 1):
        newest[name] = Record(path=name, status="ok", checked_at_ns=time_ns)
        writers[writer].append(newest[name])
    whole = set((run / "records").iterdir())
    writers[3].append(Record(path=writes[0][1], status="error", checked_at_ns=len(writes) + 1))
    (torn,) = set((run / "records").iterdir()) - whole
    torn.write_bytes(torn.read_bytes()[:-cut_bytes])
    for writer in writers:
        writer.close()
    assert list(open_run(run)) == [newest[name] for name in sorted(newest)]


def test_unknown_fields_and_codes_are_ignored_and_a_later_format_is_refused(tmp_path):
    create_run(tmp_path, "/")
    (tmp_path / "records").mkdir()
    record = {
        "schema": 1,
        "path": "a",
        "status": "error",
        "new": 1,
        "findings": [{"code": "new", "severity": "error"}],
    }
    (tmp_path / "records/a.jsonl").write_text(json.dumps(record) + "\n")
    assert [record.findings[0].code for record in open_run(tmp_path)] == ["new"]
    (tmp_path / "records/b.jsonl").write_text(json.dumps({**record, "schema": 2}) + "\n")
    with pytest.raises(ValueError, match="later vidcheck"):
        open_run(tmp_path)
