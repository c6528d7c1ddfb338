"""The one thing to do about a row. Commands are in backticks, and no text of the user's is in it."""

from vidcheck.curation.readiness import Outlook, Prospect
from vidcheck.reports.page.kinds import is_fault
from vidcheck.reports.readiness import next_step
from vidcheck.results.assessment import assess
from vidcheck.results.catalogue import catalogue
from vidcheck.results.records import Record

EPISODE_STEPS = {
    Prospect.READY: "Nothing: it is ready to train on.",
    Prospect.MENDABLE: "Run `vidcheck fix` with `--whole`, which can probably mend it.",
    Prospect.NEEDS_FRESH_COPY: "Get a fresh copy of its video, since no re-encode can bring the data back.",
    Prospect.UNFIT: "Leave it out, as the list from `--format episodes` does.",
    Prospect.NOT_CHECKED: "Check it again in full before you train on it.",
}


def step_for(record: Record, outlook: Outlook | None) -> str:
    """Return a video's next step. What has no prospect, such as a mix, gets its worst finding's advice."""
    if outlook:
        return next_step(outlook, record)
    faults = [finding for finding in record.findings if is_fault(finding) and not finding.ignored]
    if not faults:
        return "Nothing."
    code = next((fault for fault in faults if assess(fault).is_lost_data), faults[0]).code
    return catalogue()[code].advice if code in catalogue() else "Open this run with a later vidcheck."
