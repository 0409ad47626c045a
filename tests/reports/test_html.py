"""The page, driven in headless Chromium."""

import itertools
import json
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from browsing import DESKTOP, HOSTILE, PHONE, find, is_in_sight, press, shows, texts
from support import CHANGES_RATE, PLAIN_MATRIX, Project

pytestmark = [pytest.mark.integration, pytest.mark.tools("chromium", "chromedriver")]
CASES = {
    "sound": "",
    "hostile": f"def load(self, path): raise ValueError({HOSTILE!r})",
    "schedule": """
    def fields(self, model): return {"rate": lambda p: model["rate"] * p}
    def load(self, path): return {"rate": 0.2, "weights": b"\\x01\\x02\\x04"}
    def load_with_careful(self, path): return Base.load(self, path)
    def load_with_spare(self, path): return Base.load(self, path)
    def unchecked(self, model): return {"the optimizer": "it is not saved"}
    """,
}
#: A second run, with a crash, damaged files and a list that is longer than the window.
MORE_CASES = {
    **{f"sound_{number}": "" for number in range(30)},
    "ppo": "def load(self, path): import os; os.abort()",
    "stock_ppo": "",
    "old_format": r"def load(self, path): raise ValueError('\x1b[1munsupported\x1b[0m pickle')",
    "zero_rate": CHANGES_RATE + "def load_with_careful(self, path): return Base.load(self, path)",
    "damaged": "suite = 'damaged'\ndef load(self, path): raise ValueError('cannot read `rate`')",
}


@pytest.fixture(scope="module")
def reported(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("html"), store)
    matrix = f"format = 2\n{PLAIN_MATRIX}"
    project.with_cases(matrix, **dict.fromkeys(CASES, "")).crossload("run", "--json", "old.json")
    project.with_cases(matrix, **MORE_CASES).crossload("golden", "add", "old")
    project.crossload("run", "--html", "more.html", status=1)
    shutil.rmtree(project.folder / "golden_models")
    project.with_cases(matrix, **CASES).crossload("run", status=1)
    project.crossload("report", "--html", "report.html", "--against", "old.json", status=1)
    return project


@pytest.fixture(scope="module")
def many(reported):
    """10,800 copies of real cells, in a grid that is taller and wider than a window."""
    results = reported.results()
    natives = [cell for cell in results["cells"] if cell["loader"] == "native"]
    cells = []
    for case, writer, reader in itertools.product(range(45), range(30), range(8)):
        cell = natives[0 if case < writer else -1]
        names = {"case": f"c{case}", "writer": f"w{writer}", "reader": f"r{reader}"}
        cells.append({**cell, **names, "id": "/".join([*names.values(), "native"])})
    reported.write("many.json", json.dumps({**results, "cells": cells}))
    reported.crossload("report", "many.json", "--html", "many.html", status=1)
    return "many.html"


def scrolled(browser):
    return browser.execute_script("return scrollY")


def test_it_opens_on_the_answer(page):
    browser = page()
    assert browser.find_element(By.TAG_NAME, "h1").text == "✗ FAILED: 6 findings"
    assert shows(browser, "Against the earlier run: 6 worse, 0 better", "#answer")
    assert shows(browser, "What changed since expected.toml: not in matrix/expected.toml (6)")
    assert shows(browser, "survive? 3 of 9 load exactly, and a fallback recovers 3 more.")
    assert find(browser, "#grid a").text.split() == ["1/3", "✗1", "?1", "2", "unexpected"]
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
        "spare: not tried",
        "1 parameter, 1 field, 0 outputs",
        "the optimizer it is not saved",
        "Load it as the case's load_with_careful method does.",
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


def test_a_filter_changes_no_count_and_no_colour(page):
    whole = texts(page(name="more.html"), "[data-suite=models] a b")
    browser = page("#verdict=exact", "more.html")
    assert texts(browser, "[data-suite=models] a b") == whole
    assert find(browser, "[data-suite=models] a em").text == "31 matching"
    assert texts(browser, "[data-suite=models] a.passing") == []


def test_the_first_screen_explains_its_words(page):
    terms = find(browser := page(), "#terms")
    assert {"case", "writer", "reader", "cell", "known"} <= set(texts(browser, "#terms b"))
    assert is_in_sight(browser, terms)


def test_light_and_dark(page):
    browser = page()
    colour = "return getComputedStyle(document.body).backgroundColor"
    before = browser.execute_script(colour)
    browser.find_element(By.ID, "theme").click()
    assert browser.execute_script(colour) != before


def test_each_question_has_a_grid_and_a_twin_is_folded(page):
    browser = page(name="more.html")
    assert texts(browser, "#grid h2") == [
        "Do saved models survive?",
        "When a pickle fails, is there a clear error or None?",
    ]
    assert texts(browser, "[data-suite=models] tbody th") == ["old +golden", "new"]
    assert find(browser, "[data-suite=models] a").text.split()[0] == "31/34"
    assert texts(browser, "[data-suite=damaged] a.passing b") == ["1/1"] * 3
    find(browser, "[data-suite=damaged] a").click()
    assert shows(browser, "1 cell: old into old", "#cases h2")
    browser.find_element(By.LINK_TEXT, "golden:old").click()
    assert shows(browser, "1 cell: golden:old into old", "#cases h2")


def test_the_key_is_beside_the_grid_and_no_two_verdicts_share_a_colour(page):
    browser = page(name="more.html")
    key, grid = find(browser, "#key"), find(browser, "#grid")
    assert key.rect["x"] >= grid.rect["x"] + grid.rect["width"]
    for words in ("golden:X Stored", "careful The case's", "native The library's", "unverified No"):
        assert words in key.text
    badges = key.find_elements(By.CLASS_NAME, "verdict")
    for _ in ("light", "dark"):
        assert len({badge.value_of_css_property("color") for badge in badges}) == 9
        find(browser, "#theme").click()


def test_each_cause_leads_to_its_cells(page):
    browser = page(name="more.html")
    rows = texts(browser, "#causes tbody tr")
    assert len(rows) == 3
    assert all(row.startswith("5 cells") for row in rows)
    browser.find_element(By.XPATH, "//*[@id='causes']//tr[contains(., 'SIGABRT')]//a").click()
    assert shows(browser, "5 cells", "#cases h2")
    assert {text.split("/")[0] for text in texts(browser, "#cases td:first-child")} == {"ppo"}
    assert is_in_sight(browser, find(browser, "#cases h2"))


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
@pytest.mark.parametrize("address", ["", "#suite=models&writer=old&reader=old"])
def test_a_square_or_a_link_to_it_lands_on_its_worst_cell(page, size, address):
    browser = page(address, "more.html", size)
    for _ in range(2):  # the second click is on the square that is open already
        if not address:
            find(browser, "#grid a").send_keys(Keys.ENTER)
        assert shows(browser, "34 cells: old into old", "#cases h2")
        worst = find(browser, "#cases td .verdict")
        assert worst.text == "‼ crashed"
        assert is_in_sight(browser, worst)
        assert is_in_sight(browser, find(browser, "#cases h2"))


def test_esc_from_a_fallback_goes_back_step_by_step_to_the_same_place(page):
    browser = page("#writer=old&reader=new", "more.html")
    browser.execute_script("scrollBy(0, 40)")
    top = scrolled(browser)
    browser.find_element(By.LINK_TEXT, "zero_rate").click()
    assert shows(browser, "zero_rate/old/new/native", "#cell")
    browser.find_element(By.LINK_TEXT, "careful").click()
    assert shows(browser, "zero_rate/old/new/careful", "#cell")
    press(browser, Keys.ESCAPE)
    assert shows(browser, "zero_rate/old/new/native", "#cell")
    assert browser.switch_to.active_element.text == "careful"
    press(browser, Keys.ESCAPE)
    assert shows(browser, "old into new", "#cases")
    assert (browser.switch_to.active_element.text, scrolled(browser)) == ("zero_rate", top)


def test_esc_from_a_linked_fallback_opens_its_square(page):
    browser = page("#cell=zero_rate/old/new/careful", "more.html")
    press(browser, Keys.ESCAPE)
    assert shows(browser, "34 cells: old into new", "#cases")
    focused = browser.switch_to.active_element
    assert focused.get_attribute("data-cell") == "zero_rate/old/new/careful"
    assert is_in_sight(browser, focused)


@pytest.mark.parametrize(
    "address", ["#cell=gone/old/new/native", "#writer=gone&reader=new", "#cause=gone"]
)
def test_a_link_to_something_missing_shows_no_green_page(page, reported, address):
    reported.crossload("report", "old.json", "--html", "green.html")
    browser = page(address, "green.html")
    assert shows(browser, "Not in this report")
    assert "gone" in find(browser, "main").text
    assert "OK" not in find(browser, "main").text + browser.title
    press(browser, Keys.ESCAPE)
    assert shows(browser, "OK: all as expected")


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("golden:old new ppo", ["ppo/golden:old/new/native", "stock_ppo/golden:old/new/native"]),
        ("fields differ new/new", ["zero_rate/new/new/native"]),
        ("zero_rate/old/new/careful", ["zero_rate/old/new/careful"]),
        ("careful new/new", ["zero_rate/new/new/native", "zero_rate/new/new/careful"]),
        ("python 3.7 stock_ppo /old/new", ["stock_ppo/old/new/native"]),
        ("python==3.6 stock_ppo", []),
        ("ValueError new/new rate", ["damaged/new/new/native"]),
        ("error unsupported new/new", ["old_format/new/new/native"]),
        ("((", []),
    ],
)
def test_search(page, words, found):
    browser = page(name="more.html")
    press(browser, "/", words)
    assert texts(browser, "#cases td:first-child") == found


def test_the_loader_filter_says_that_a_fallback_runs_only_after_a_failure(page):
    browser = page()
    Select(browser.find_element(By.NAME, "loader")).select_by_value("careful")
    assert shows(browser, "careful runs only where native failed", "#matches")
    assert texts(browser, "#grid h2") == ["Do saved models survive? (fallback careful)"]
    browser = page("#loader=spare")
    assert shows(browser, "In 3 cells it was not tried", "#matches")
    assert texts(browser, "#grid a") == []


@pytest.mark.parametrize("address", ["", "#q=old_format", "#cell=old_format/old/new/native"])
def test_colour_codes_are_dropped(page, address):
    browser = page(address, "more.html")
    assert shows(browser, "ValueError: unsupported pickle")
    assert "ValueError: \\x1b" not in find(browser, "main").text


def test_an_unverified_file(page, reported):
    results = reported.results("old.json")
    gap = {"what": "outputs", "reason": "it has no method to call"}
    cell = {**results["cells"][0], "verdict": "unverified", "finding": "x", "unchecked": [gap]}
    reported.write("check.json", json.dumps({**results, "cells": [cell]}))
    reported.crossload("report", "check.json", "--html", "check.html", status=1)
    browser = page(name="check.html")
    assert find(browser, "#grid a").text.split()[:2] == ["0/1", "○1"]
    find(browser, "#answer a").click()
    assert shows(browser, "○ unverified", "#cell")
    assert shows(browser, "outputs it has no method to call", "#cell")


@pytest.mark.parametrize("size", [PHONE, DESKTOP, (2400, 720)])
def test_heads_and_labels_stay_in_sight(page, many, size):
    browser = page("", many, size)
    row = find(browser, "#grid tbody tr:nth-child(25)")
    browser.execute_script(
        "arguments[0].scrollIntoView({block: 'center'});"
        "arguments[0].closest('.scroll').scrollLeft = 9999",
        row,
    )
    head = find(browser, "#grid thead th:last-child")
    assert WebDriverWait(browser, 10).until(lambda b: is_in_sight(b, head))
    assert is_in_sight(browser, row.find_element(By.TAG_NAME, "th"))
    assert is_in_sight(browser, find(browser, "#grid .corner"))


@pytest.mark.parametrize(
    "address", ["", "#writer=old&reader=new", "#cell=schedule/old/new/native", "#loader=careful"]
)
def test_a_phone_needs_no_sideways_scrolling(page, address):
    browser = page(address, size=PHONE)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]


def test_ten_thousand_cells_make_a_small_page(page, reported, many):
    assert (reported.folder / many).stat().st_size < 600_000
    browser = page("#q=c", many)
    assert shows(browser, "10800 cells", "#cases h2")
    assert browser.execute_script("return document.querySelectorAll('*').length") < 4000
