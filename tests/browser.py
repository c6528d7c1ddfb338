"""A run's page in Chromium, and made-up runs to show on it."""

import contextlib
import shutil

from vidcheck.cli import report
from vidcheck.results.manifests import Manifest
from vidcheck.results.run_folder import RunWriter, create_run
from vidcheck.results.settings import Environment, Settings


@contextlib.contextmanager
def started_chromium():
    """Yields the context in which pages are opened."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(60_000)
        yield context


def write_run(run, records, root="/no/such/corpus", **manifest_fields):
    """Without a root on this machine, the videos are taken to be as their records have them."""
    fields = {
        "started_at_ns": 10**18,
        "working_dir": "/",
        "sources": (str(root),),
        "sources_digest": "",
        "items": len(records),
        "settings": Settings(),
        "environment": Environment(vidcheck_version="0", pyav_version="0"),
        "fingerprint": "",
    }
    create_run(run, str(root))
    together = manifest_fields.pop("together", None)
    with contextlib.closing(RunWriter(run, Manifest(**fields | manifest_fields))) as writer:
        for record in records:
            writer.append(record)
        writer.finish(len(records), together)
    return run


def write_page(run):
    """In this process, which is quicker and lets a test lower the page's limits."""
    path = run.with_suffix(".html")
    arguments = [str(run), "--format", "html", "--output", str(path)]
    assert report.command.main(arguments, standalone_mode=False) == 0
    return path


@contextlib.contextmanager
def opened_page(context, path):
    """Fails if the page logs anything, or asks for any other file."""
    page = context.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert (errors, [url for url in requests if not url.startswith(("data:", path.as_uri()))]) == ([], [])


def shown_paths(page):
    return page.locator("#items td.path").all_text_contents()
