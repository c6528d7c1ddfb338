"""The pytest plugin's flags and fixture. The rest is imported only when one of them is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

from vidcheck.options import OPTIONS

if TYPE_CHECKING:
    from vidcheck.results.records import Record


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("vidcheck", "video loaders (vidcheck)").addoption
    add(
        "--vidcheck", action="append", metavar="DIR", help="Add a test for each video and loader. Repeatable."
    )
    _add_option(parser, "loader", "As `vidcheck check --loader`. Repeatable.")
    _add_option(parser, "pipeline", "Test this DALI pipeline's reader, on its own videos or on --vidcheck's.")
    add(
        "--vidcheck-baseline",
        metavar="FILE",
        help="Let the faults recorded here pass, and fail on any change.",
    )
    add("--vidcheck-update", action="store_true", help="Record the present behaviour in the baseline.")
    add(
        "--vidcheck-allow-pixel-change",
        type=float,
        metavar="DB",
        help="Pass right frames that are at least this close to the baseline's, as PSNR.",
    )
    add(
        "--vidcheck-allow-unchecked",
        action="store_true",
        help="Pass if a loader checked no video, and let an update record a checked video as unchecked.",
    )
    for flag in (
        "pipeline-arg",
        "reader",
        "device",
        "loader-option",
        "sequence-length",
        "stride",
        "timeout",
        "require",
    ):
        _add_option(parser, flag)
    add(
        "--vidcheck-no-seeks",
        dest="vidcheck_seeks",
        action="store_false",
        default=None,
        help="Read only in order.",
    )
    _add_option(parser, "forecast-dali", "The DALI whose fn.readers.video is predicted.")
    _add_option(parser, "fail-on", "With warning, predictions fail too.")


def _add_option(parser: pytest.Parser, flag: str, help_text: str | None = None) -> None:
    """Offer an option of `vidcheck check` as --vidcheck-FLAG. It has no default, so the file's counts."""
    option = OPTIONS[flag]
    parser.getgroup("vidcheck").addoption(
        f"--vidcheck-{flag}",
        action="append" if option.is_repeatable else "store",
        type=option.value_type,
        choices=option.choices or None,
        metavar=option.metavar,
        help=help_text,
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.vidcheck_update and not config.option.vidcheck_baseline:
        raise pytest.UsageError("--vidcheck-update needs --vidcheck-baseline FILE")
    if (allowed_db := config.option.vidcheck_allow_pixel_change) is not None:
        if not config.option.vidcheck_baseline:
            raise pytest.UsageError("--vidcheck-allow-pixel-change needs --vidcheck-baseline FILE")
        if not allowed_db > 0:
            raise pytest.UsageError("--vidcheck-allow-pixel-change takes a number of dB above 0")
    has_videos = config.option.vidcheck or config.option.vidcheck_pipeline
    if config.option.vidcheck_baseline and not has_videos:
        raise pytest.UsageError("--vidcheck-baseline needs --vidcheck DIR or --vidcheck-pipeline")
    if has_videos:
        from vidcheck.pytest_plugin.suite import register

        register(config)


@pytest.fixture(scope="session")
def vidcheck_video(pytestconfig: pytest.Config) -> Iterator[Callable[..., Record]]:
    """`vidcheck_video(path, **settings)` checks one video and returns its record.

    The settings are those of `vidcheck.check`, and default to the --vidcheck-* flags and then to the
    settings file.
    """
    from vidcheck.pytest_plugin.workers import Workers

    workers = Workers(pytestconfig)
    yield workers.check_video
    workers.close()
