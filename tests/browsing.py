"""Look at a page in the browser."""

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PHONE, DESKTOP = (375, 700), (1280, 720)
HOSTILE = "</script><script>document.title='owned'</script><img src=x onerror=alert(1)> @DATA@ <!--"


def shows(browser, words, where="main"):
    return WebDriverWait(browser, 10).until(
        lambda b: words in b.find_element(By.CSS_SELECTOR, where).text
    )


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()


def is_in_sight(browser, element):
    """Whether it is in the window, with nothing on top of it."""
    script = """
    const { left, top, width, height } = arguments[0].getBoundingClientRect();
    return arguments[0].contains(document.elementFromPoint(left + width / 2, top + height / 2));
    """
    return browser.execute_script(script, element)
