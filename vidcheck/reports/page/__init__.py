"""One HTML page that needs no other file. Users' text reaches it only escaped, and is shown only as text."""

import base64
import hashlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

import vidcheck
from vidcheck.curation.readiness import Readiness
from vidcheck.reports.next_check import check_again
from vidcheck.reports.page.code_spans import split_message, split_prose
from vidcheck.reports.page.details import as_json
from vidcheck.reports.page.episodes import episode_rows
from vidcheck.reports.page.kinds import EPISODES, ITEMS, kind_of
from vidcheck.reports.page.loaders import OUTCOME_MEANINGS, rank_loaders
from vidcheck.reports.page.steps import step_for
from vidcheck.reports.page.table import Table
from vidcheck.reports.page.totals import STATUS_MEANINGS, episodes_by_cause, totals_of
from vidcheck.reports.readiness import next_command, readiness_line
from vidcheck.reports.summary import RISK_ADVICE, Summary
from vidcheck.results.catalogue import catalogue, meaning_of
from vidcheck.results.journal import Answers
from vidcheck.run.merged import MergedRuns
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of, describe_rate, first_few

_HERE = Path(__file__).parent
# Each may use those before it.
_SCRIPTS = (
    "elements.js",
    "plot.js",
    "detail.js",
    "rows.js",
    "address.js",
    "table.js",
    "filters.js",
    "page.js",
)


def page_pieces(
    runs: MergedRuns, summary: Summary, remarks: Sequence[str], answers: Answers
) -> Iterator[str]:
    """Return the page in pieces. `summary` is of the runs' items and mixes."""
    readiness = Readiness(runs, answers) if summary.total and summary.kind == "video" else None
    table = _fill_table(runs, summary, readiness)
    totals = totals_of(table.kinds, summary, readiness)
    item_noun = summary.kind.replace("-", " ")
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)
    environment.globals.update(
        printable=printable,
        describe_rate=describe_rate,
        meaning_of=meaning_of,
        split_prose=split_prose,
        split_message=split_message,
    )
    return environment.get_template("page.html").generate(
        headline=readiness_line(readiness) if readiness else count_of(summary.total, item_noun),
        command=next_command(readiness) if readiness else None,
        check_again=check_again(None, str(runs.runs[0].path)) if readiness else None,
        corpus=_describe_corpus(runs),
        date=_describe_date(runs),
        summary=summary,
        shows_prospects=readiness is not None and not readiness.was_only_scanned,
        episodes_by_cause=episodes_by_cause(table.kinds) if totals[0].unit == EPISODES else {},
        totals=totals,
        item_noun=item_noun,
        # A count of videos has to ask for them where the table starts with episodes.
        of_items={} if totals[0].unit == ITEMS else {"show": ITEMS},
        loaders=rank_loaders(table.kinds, summary),
        finding_codes=sorted({fault.code for kind in table.kinds for fault in kind.faults}),
        remarks=remarks,
        outcome_meanings=OUTCOME_MEANINGS,
        status_meanings=STATUS_MEANINGS,
        risk_advice=RISK_ADVICE,
        left_out=table.left_out,
        is_abridged=table.details.is_abridged,
        version=vidcheck.__version__,
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        catalogue=as_json(
            {code: split_prose(f"{entry.meaning} {entry.why}") for code, entry in catalogue().items()}
        ),
        meanings=as_json({code: entry.meaning.replace("`", "") for code, entry in catalogue().items()}),
        blocks=table.blocks(),
    )


def _fill_table(runs: MergedRuns, summary: Summary, readiness: Readiness | None) -> Table:
    """Return the table with a row for each item, each mix and each episode."""
    table = Table()
    with_episodes = []
    for record, run_dirs in runs.with_run_dirs():
        outlook = readiness.outlook_of(record) if readiness else None
        kind = kind_of(record, ITEMS, outlook.prospect if outlook else None, step_for(record, outlook))
        number = table.add(record, kind, run_dirs)
        if record.episodes and number is not None:
            with_episodes.append((number, record))
    if readiness and (with_episodes or readiness.checked.corpus.cameras):
        for row in episode_rows(with_episodes, summary, readiness, runs.root):
            kind = kind_of(row.record, EPISODES, row.prospect, row.step)
            table.add(row.record, kind, {}, row.video_numbers)
    return table


def _describe_corpus(runs: MergedRuns) -> str:
    if runs.manifests and runs.manifests[-1].lists:
        return f"{runs.root} ({first_few(sorted(set(runs.manifests[-1].sources)), 3)})"
    return runs.root


def _describe_date(runs: MergedRuns) -> str | None:
    if not runs.manifests:
        return None
    return time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(runs.manifests[-1].started_at_ns / 1e9))
