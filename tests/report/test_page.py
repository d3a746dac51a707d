"""The page in a real browser."""

import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

BROWSER, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs chromium and chromedriver")
BOX = "return arguments[0].getBoundingClientRect().toJSON()"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for argument in [
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
    ]:
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def visit(browser, written):
    def opened(width, scheme="light"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.get((written / "report.html").as_uri())
        return browser

    return opened


@pytest.mark.parametrize("width", [390, 820, 1400])
def test_the_contents_lead_to_every_heading(visit, width):
    page = visit(width)
    links, headings = (page.find_elements(By.CSS_SELECTOR, tag) for tag in ("nav a", "h2"))
    assert [link.text for link in links] == [heading.text for heading in headings]
    assert len(links) > 10
    for k in (3, 8):
        links[k].click()
        assert 0 <= page.execute_script(BOX, headings[k])["top"] < 50


@pytest.mark.parametrize("width", [390, 820])
def test_no_cell_is_out_of_sight(visit, width):
    outside = visit(width).execute_script(
        """return [...document.querySelectorAll('tbody th, td, img, p')]
        .filter(cell => cell.getBoundingClientRect().right
            > document.body.getBoundingClientRect().right)
        .map(cell => cell.textContent)"""
    )
    assert outside == []


def test_a_phone_names_each_result(visit):
    page = visit(390)
    cell = page.find_element(By.CSS_SELECTOR, "td[data-heading='median']")
    heading = page.execute_script("return getComputedStyle(arguments[0], '::before').content", cell)
    assert cell.is_displayed()
    assert heading == '"median"'


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_the_page_follows_dark_mode(visit, scheme, dark):
    body = visit(820, scheme).find_element(By.TAG_NAME, "body")
    paper, ink = (
        int(re.findall(r"\d+", body.value_of_css_property(name))[0])
        for name in ("background-color", "color")
    )
    assert (ink - paper if dark else paper - ink) > 180


def test_the_last_printed_page_is_not_blank(visit):
    page = visit(820)
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    # A blank page comes from margins or padding below the last line.
    last = page.execute_script(BOX, page.find_elements(By.TAG_NAME, "p")[-1])
    whole = page.execute_script(BOX, page.find_element(By.TAG_NAME, "html"))
    assert whole["bottom"] == pytest.approx(last["bottom"], abs=1)
