"""What the names in a folder of frames say."""

import pytest

from vidcheck.checks.frame_folders.series import numbering_findings, series_of


def gaps(*patterns_and_numbers):
    every = series_of(pattern.format(n, 33 * n) for pattern, numbers in patterns_and_numbers for n in numbers)
    found = (finding for series in every for finding in numbering_findings(series, every[0]))
    return [(f.severity, f.index, f.count) for f in found if f.code == "frame-gap"]


@pytest.mark.parametrize(
    "pattern", ["{}.png", "frame{:04}_cam0.png", "aachen_000001_{:06}_left8bit.png", "{:04}_{}ms.jpg"]
)
def test_the_counter_is_found_wherever_it_stands(pattern):
    assert gaps((pattern, range(12))) == []
    assert gaps((pattern, [0, 1, 2, 5, 6])) == [("error", 3, 2)]


def test_each_camera_is_a_series():
    assert gaps(("{}_cam0.png", range(5)), ("{}_cam1.png", [0, 1, 3, 4])) == [("error", 2, 1)]


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([0, 29, 59, 89], []),
        ([0, 33, 67, 100, 133, 167], []),
        ([0, 33, 67, 100, 167, 200], [("error", 133, 1)]),
        ([0, 5, 10, 15, 30], [("error", 20, 2)]),
        ([0, 2, 4, 5, 6, 8], [("error", 1, 3)]),
    ],
)
def test_a_steady_step_is_no_gap_even_if_rounded(numbers, expected):
    assert gaps(("{}.jpg", numbers)) == expected


def test_a_series_that_ends_early_is_a_warning():
    assert gaps(("img_{}.jpg", range(6)), ("flow_x_{}.jpg", range(5)), ("flow_y_{}.jpg", range(3))) == [
        ("warning", 3, None)
    ]
