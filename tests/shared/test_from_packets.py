"""Every shared video's traits, forecasts and suggested fix, which need only its packets.

VIDCHECK_REWRITE_TABLE=1 writes the table anew. Read its diff before you keep it.
"""

import csv
import functools
import itertools
import os
from pathlib import Path

import pytest
from shared.chosen import FOR_FIXING, FOR_THE_FORECAST
from shared.shared_runs import SETS, all_videos
from support import check, findings

pytestmark = [pytest.mark.shared, pytest.mark.xdist_group("packets")]

TABLE = Path(__file__).with_name("from_packets.tsv")
# The forecast's columns, each with its flags. Without the test of the rate, it shows what lies behind it.
FORECASTS = {
    "dali-1.13": ["--forecast-dali", "1.13.0"],
    "dali-2.0": ["--forecast-dali", "2.0.0"],
    "dali-2.0 with skip_vfr_check": ["--forecast-dali", "2.0.0", "--loader-option", "skip_vfr_check=True"],
}


def listed(found):
    names = {one["code"] if one["cause"] is None else f"{one['code']}({one['cause']})" for one in found}
    return " ".join(sorted(names)) or "-"


def plan_of(fix):
    """Returns what a suggested command does to the pictures and to their times."""
    if fix is None:
        return "-"
    command = fix["command"]
    after = dict(itertools.pairwise(command))
    assert fix["lossless"] == (after["-c:v"] == "copy")
    flags = ("-c:v", "-r", "-video_track_timescale", "-pix_fmt", "-itsoffset")
    return " ".join(f"{flag} {after[flag]}" for flag in flags if flag in after)


@functools.cache
def rows_of(name):
    videos = all_videos(name)
    runs = {
        column: check(*videos, "--quick", *flags, loaders=["dali-reader"]).records
        for column, flags in FORECASTS.items()
    }
    rows = {}
    for path, record in sorted(runs["dali-2.0"].items()):
        traits = [
            one for one in findings(record) if one["basis"] == "observed" and one["code"] != "not-decoded"
        ]
        rows[path] = {
            "set": name,
            "file": path,
            "frames": str(record["video"]["frames_from_packets"]) if record["video"] else "-",
            "traits": listed(traits),
            **{
                column: listed(one for one in findings(run[path]) if one["basis"] == "predicted")
                for column, run in runs.items()
            },
            "fix": plan_of(record["fix"]),
        }
    return rows


@functools.cache
def table():
    if os.environ.get("VIDCHECK_REWRITE_TABLE") == "1":
        rows = [row for name in SETS for row in rows_of(name).values()]
        lines = [rows[0].keys(), *(row.values() for row in rows)]
        TABLE.write_text("".join("\t".join(line) + "\n" for line in lines))
    with open(TABLE, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize("name", SETS)
def test_every_video_has_the_traits_forecasts_and_fix_of_the_table(name):
    assert rows_of(name) == {row["file"]: row for row in table() if row["set"] == name}


@pytest.mark.parametrize(
    ("column", "chosen"), [("dali-2.0 with skip_vfr_check", FOR_THE_FORECAST), ("traits", FOR_FIXING)]
)
def test_each_kind_of_fault_has_a_video_among_those_that_are_decoded(column, chosen):
    def kinds(rows):
        found = {kind for row in rows for kind in row[column].split()}
        # What cannot be predicted cannot be compared, and a wrong time only follows from another trait.
        return {kind for kind in found if not kind.startswith(("unpredictable", "wrong-time", "no-video"))}

    assert kinds(table()) - kinds(row for row in table() if row["file"] in chosen) == set()
