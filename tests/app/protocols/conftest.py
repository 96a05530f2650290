import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextlib.contextmanager
def watched_page(browser, **device):
    """Fails a test whose page throws, breaks its own policy, or asks another host for anything."""
    faults = []
    with browser.new_context(
        permissions=["clipboard-read", "clipboard-write"], **device
    ) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on(
            "request",
            lambda r: "//127.0.0.1:" in r.url or r.url.startswith("data:") or faults.append(r.url),
        )
        yield page
    assert not faults


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def phone(browser):
    screen = {"width": 360, "height": 640}
    with watched_page(browser, viewport=screen, has_touch=True, is_mobile=True) as opened:
        yield opened
