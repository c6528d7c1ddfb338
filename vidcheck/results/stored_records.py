"""Read a stored record. All that the records of earlier releases need is here."""

from msgspec.structs import replace

from vidcheck.results.records import Finding, Record
from vidcheck.system.encoding import from_json

# Before 0.4, only these words told a file that is out of reach from a damaged one.
_OUT_OF_REACH_MESSAGES = (
    "no permission to read it",
    "it is a Git LFS pointer, and not the file itself: run `git lfs pull`",
)
# Before 0.4, these fields of a finding were keys of its `details`.
_FLAG_OF_KEY = {
    "on_known_clip": "is_loaders_own",
    "index_from": "blames_arithmetic",
    "spoiling_reads": "spoils_reader",
    "obstacle": "is_obstacle",
    "in_doubt": "is_in_doubt",
}
_TUPLE_OF_KEY = {"episodes": "confined_to", "unfit_size": "unfit_size"}


def read_record(line: bytes) -> Record:
    """Return the record in a line of a run folder, whichever release wrote it. Raises ValueError."""
    record = from_json(line, Record)
    if not record.findings:
        return record
    return replace(record, findings=tuple(map(_with_present_fields, record.findings)))


def _with_present_fields(finding: Finding) -> Finding:
    if finding.message in _OUT_OF_REACH_MESSAGES:
        finding = replace(finding, is_out_of_reach=True)
    for key, value in (finding.details or {}).items():
        if key == "episode":
            finding = replace(finding, episode=value)
        elif key in _FLAG_OF_KEY:
            finding = replace(finding, **{_FLAG_OF_KEY[key]: True})
        elif key in _TUPLE_OF_KEY:
            finding = replace(finding, **{_TUPLE_OF_KEY[key]: tuple(value)})
    return finding
