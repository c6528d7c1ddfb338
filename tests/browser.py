"""A run's page in Chromium."""

import contextlib
import shutil

from support import vidcheck


@contextlib.contextmanager
def opened_page(run, folder, width=1280):
    """Fails if the page logs anything, or asks for any other file."""
    from playwright.sync_api import sync_playwright

    vidcheck("report", run, "--format", "html", "--output", path := folder / "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(
            permissions=["clipboard-read", "clipboard-write"], viewport={"width": width, "height": 800}
        ).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert (errors, [url for url in requests if not url.startswith(("data:", path.as_uri()))]) == ([], [])


def shown_paths(page):
    return page.locator("#items td.path").all_text_contents()
