import shutil
from urllib.parse import quote, urlsplit

import pytest
from pages import TOKEN, Grid, Server
from playwright.sync_api import expect, sync_playwright
from programs import PATIENCE_SECONDS


# Playwright keeps an event loop running, which must not outlive these tests.
@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need `chromium` on the PATH"
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        # The scroll bars are part of what is tested.
        yield playwright.chromium.launch(
            executable_path=program, ignore_default_args=["--hide-scrollbars"]
        )


@pytest.fixture
def new_page(chromium):
    """Opens a page that must throw nothing and ask for nothing from another host."""
    contexts, faults = [], []

    def check_host(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    def new_page(**options):
        context = chromium.new_context(**{"viewport": {"width": 1200, "height": 760}} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("request", check_host)
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def server(start):
    return Server(start).start()


@pytest.fixture
def console(server, new_page):
    """Opens the console at a table."""

    def console(table, **options):
        page = new_page(**options)
        page.goto(f"{server.url}#table={quote(table)}&token={quote(TOKEN)}")
        return Grid(page)

    return console
