"""The page, driven in headless Chromium."""

import copy
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from support import PLAIN_MATRIX, Project

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(
    not DRIVER and not os.environ.get("CI"), reason="install chromium and chromium-driver"
)
HOSTILE = "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> @DATA@ <!--"
CASES = {
    "sound": "",
    "hostile": f"def load(self, path): raise ValueError({HOSTILE!r})",
    "schedule": """
    def fields(self, model): return {"rate": lambda p: model["rate"] * p}
    def load(self, path): return {"rate": 0.2, "weights": b"\\x01\\x02\\x04"}
    def load_with_careful(self, path): return Base.load(self, path)
    """,
}


@pytest.fixture(scope="module")
def reported(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("html"), store)
    project.with_cases(PLAIN_MATRIX, **dict.fromkeys(CASES, "")).crossload(
        "run", "--json", "old.json"
    )
    project.with_cases(PLAIN_MATRIX, **CASES).crossload("run", status=1)
    project.crossload("report", "--html", "report.html", "--against", "old.json", status=1)
    return project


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
        *["no-sandbox"] * (os.geteuid() == 0),
    ]
    for flag in (*flags, f"user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def page(browser, reported):
    def visit(address="", name="report.html"):
        browser.get("about:blank")
        browser.get(f"{(reported.folder / name).as_uri()}{address}")
        return browser

    yield visit
    assert browser.get_log("browser") == []


def shows(browser, words, where="main"):
    return WebDriverWait(browser, 10).until(
        lambda b: words in b.find_element(By.CSS_SELECTOR, where).text
    )


def test_it_opens_on_the_answer(page):
    browser = page()
    assert browser.find_element(By.TAG_NAME, "h1").text == "✗ FAILED: 6 findings"
    assert shows(browser, "Against the earlier run: 6 worse, 0 better", "#answer")
    assert browser.find_element(By.CSS_SELECTOR, "#grid a").text.split() == [
        "✗1",
        "?1",
        "✓1",
        "2",
        "unexpected",
    ]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_from_the_grid_to_a_cell_and_back_by_keyboard(page):
    browser = page()
    browser.find_element(By.CSS_SELECTOR, "#grid a").send_keys(Keys.ARROW_RIGHT)
    browser.switch_to.active_element.send_keys(Keys.ENTER)
    assert shows(browser, "3 cells: old into new", "#cases")
    webdriver.ActionChains(browser).send_keys(Keys.TAB, Keys.TAB, Keys.ENTER).perform()
    for words in (
        "schedule/old/new/native",
        "f(1.0) = 0.13",
        "f(1.0) = 0.2",
        "its bytes differ",
        "careful ✓ exact",
        "No known cause",
        "python 3.7",
        "crossload run --no-cache -k 'schedule/old/new/native'",
    ):
        assert shows(browser, words, "#cell")
    saved, loaded = (
        browser.find_element(By.CSS_SELECTOR, f"svg .{side}").get_attribute("points")
        for side in ("saved", "loaded")
    )
    assert (saved.split()[0], loaded.split()[0]) == ("60,55.5", "60,10")
    webdriver.ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert shows(browser, "3 cells: old into new", "#cases")
    assert browser.switch_to.active_element.text == "schedule"


def test_filters(page):
    browser = page()
    webdriver.ActionChains(browser).send_keys("/", "SOUND/old").perform()
    assert shows(browser, "2 cells", "#cases h2")
    assert shows(page("#verdict=obscure"), "3 cells", "#cases h2")
    assert shows(page("#loader=careful"), "schedule/old/old/careful", "#cases")
    browser = page("#q=nothing-has-this")
    assert shows(browser, "No cell matches")
    browser = page()
    browser.find_element(By.NAME, "unexpected").click()
    assert shows(browser, "6 cells", "#cases h2")


@pytest.mark.parametrize("address", ["", "#cell=hostile/old/new/native", "#verdict=obscure"])
def test_hostile_text_stays_text(page, address):
    browser = page(address)
    assert shows(browser, HOSTILE)
    assert browser.title != "owned"
    assert len(browser.find_elements(By.CSS_SELECTOR, "img, script")) == 2


def test_light_and_dark(page):
    browser = page()
    colour = "return getComputedStyle(document.body).backgroundColor"
    before = browser.execute_script(colour)
    browser.find_element(By.ID, "theme").click()
    assert browser.execute_script(colour) != before


@pytest.mark.parametrize("address", ["#writer=old&reader=new", "#cell=schedule/old/new/native"])
def test_a_phone_needs_no_sideways_scrolling(page, browser, address):
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert page(address).execute_script("return document.documentElement.scrollWidth") <= 375
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_ten_thousand_cells_make_a_small_page(page, reported):
    results = reported.results()
    cells = [copy.copy(cell) for _ in range(1200) for cell in results["cells"][:9]]
    for number, cell in enumerate(cells):
        cell.update(case=f"c{number}", id=f"c{number}/{cell['id'].partition('/')[2]}")
    reported.write("many.json", json.dumps({**results, "cells": cells}))
    reported.crossload("report", "many.json", "--html", "many.html", status=1)
    browser = page("#q=c", "many.html")
    assert shows(browser, "10800 cells", "#cases h2")
    assert browser.execute_script("return document.querySelectorAll('*').length") < 2000
