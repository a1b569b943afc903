"""Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.machine import tool


@contextmanager
def chromium():
    found = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)
