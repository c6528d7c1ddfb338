import pytest

from vidcheck.results.catalogue import is_lost_data
from vidcheck.results.records import Finding


# The messages are spelled out as stored run folders hold them.
@pytest.mark.parametrize(
    ("message", "is_lost"),
    [
        ("no permission to read it", False),
        ("it is a Git LFS pointer, and not the file itself: run `git lfs pull`", False),
        ("the file is empty", True),
        ("the link's target git lfs/no permission.mp4 does not exist", True),
    ],
)
def test_a_file_that_is_only_out_of_reach_has_lost_nothing(message, is_lost):
    assert is_lost_data(Finding(code="unreadable", severity="error", message=message)) == is_lost
