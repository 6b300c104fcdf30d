import shutil

import pytest

from tests.pipeline.report.sample import finished_project  # noqa: F401


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a file with no network. Every chart must draw, with no error, no request and no text run as markup."""
    contexts = []

    def open_page(path, width=1200, scheme="light"):
        contexts.append(
            browser.new_context(offline=True, viewport={"width": width, "height": 900}, color_scheme=scheme)
        )
        page, complaints = contexts[-1].new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url))
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        marks = page.eval_on_selector_all(
            ".chart", "charts => charts.map(chart => chart.querySelectorAll('.point, .hm image').length)"
        )
        assert all(marks)
        assert complaints == []
        assert page.evaluate("window.pwned") is None
        assert page.locator("img, tspan[style*=bold]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    for context in contexts:
        context.close()
