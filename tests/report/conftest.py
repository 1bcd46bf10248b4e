"""Open pages in headless Chromium."""

import shutil

import pytest

from pybayseq.report import write


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("no chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, tmp_path):
    """Write a result's page and open it, offline. Any error or request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1366, "height": 800})
    context.set_default_timeout(60_000)
    path, faults = tmp_path / "report.html", []

    def open_(result, width=1366):
        write(result, path)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda x: x.type == "error" and faults.append(x.text))
        page.on("pageerror", lambda x: faults.append(x.message))
        page.on("request", lambda x: x.url.startswith(("file:", "blob:")) or faults.append(x.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_
    context.close()
    assert faults == []
