import os
import shutil

import pytest
from selenium import webdriver

from browsing import DESKTOP

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    quiet = [
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "no-first-run",
    ]
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        *quiet,
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ]
    for flag in (*flags, f"user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def page(browser, reported):
    def visit(address="", name="report.html", size=DESKTOP):
        window = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", window)
        browser.get("about:blank")
        browser.get(f"{(reported.folder / name).as_uri()}{address}")
        return browser

    yield visit
    assert browser.get_log("browser") == []
