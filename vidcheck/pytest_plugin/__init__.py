"""The pytest plugin's flags and fixture. The rest is imported only when one of them is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from vidcheck.results.records import Record


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("vidcheck", "video loaders (vidcheck)").addoption
    add(
        "--vidcheck", action="append", metavar="DIR", help="Add a test for each video and loader. Repeatable."
    )
    add(
        "--vidcheck-loader", action="append", metavar="SPEC", help="As `vidcheck check --loader`. Repeatable."
    )
    add(
        "--vidcheck-baseline",
        metavar="FILE",
        help="Let the faults recorded here pass, and fail on any change.",
    )
    add("--vidcheck-update", action="store_true", help="Record the present behaviour in the baseline.")
    add("--vidcheck-device", choices=["auto", "cpu", "gpu"])
    add("--vidcheck-loader-option", action="append", metavar="KEY=VALUE")
    add("--vidcheck-sequence-length", type=int, metavar="N")
    add("--vidcheck-stride", type=int, metavar="N")
    add("--vidcheck-timeout", type=float, metavar="SECONDS")
    add("--vidcheck-forecast-dali", metavar="VERSION", help="The DALI whose fn.readers.video is predicted.")
    add("--vidcheck-fail-on", choices=["error", "warning"], help="With warning, predictions fail too.")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.vidcheck_update and not config.option.vidcheck_baseline:
        raise pytest.UsageError("--vidcheck-update needs --vidcheck-baseline FILE")
    if config.option.vidcheck_baseline and not config.option.vidcheck:
        raise pytest.UsageError("--vidcheck-baseline needs --vidcheck DIR")
    if config.option.vidcheck:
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
