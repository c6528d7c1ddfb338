"""Records are reused only while the code that judges is the same."""

import shutil
from pathlib import Path

import pytest

import vidcheck
from vidcheck.run.resume import judging_digest


@pytest.mark.parametrize(
    ("changed", "matters"),
    [("checks/compare/tolerances.py", True), ("child/adapters/decord.py", True), ("cli/check.py", False)],
)
def test_the_digest_follows_the_code_that_judges(changed, matters, tmp_path):
    package = Path(vidcheck.__file__).parent
    copy = shutil.copytree(package, tmp_path / "vidcheck", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / changed).write_text((copy / changed).read_text() + "ONE_MORE = 1\n")
    assert (judging_digest(copy) != judging_digest()) == matters
