"""Drives the console in headless Chromium, after the demo: browser.py LINK BROKER_URL"""

import asyncio
import json
import os
import shutil
import sys

import nats
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

LINK, BROKER = sys.argv[1:]
HOME = LINK.split("?")[0]
MARKUP = "<img src=x onerror=\"document.title='broken'\"></svg><b id=injected>bold</b>"


def chromium(script):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser") or ""
    for flag in [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "disable-dev-shm-usage",
        "window-size=1280,700",
    ]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    if not script:
        blocked = {"profile.managed_default_content_settings.javascript": 2}
        options.add_experimental_option("prefs", blocked)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is missing: run make test, which installs it"
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def command(actor, operation, **body):
    async def send():
        async with await nats.connect(BROKER) as client:
            subject = f"intent.command.sam.{actor}.{operation}"
            return await client.request(subject, json.dumps(body).encode(), timeout=60)

    reply = json.loads(asyncio.run(send()).data)
    assert "error" not in reply, reply


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def wait_for(browser, selector, text, shown=True):
    wait = WebDriverWait(browser, 60, 0.05, ignored_exceptions=[WebDriverException])
    wait.until(lambda _: (text in find(browser, selector).text) == shown, f"{text} in {selector}")


def tab_to(browser, text):
    for _ in range(100):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        if browser.switch_to.active_element.text == text:
            return browser.switch_to.active_element
    raise AssertionError(f"the keyboard does not reach {text}")


def the_graph_fits_its_card(browser):
    browser.get(f"{HOME}users/sam/graph")
    for width in [1100, 1280]:
        browser.set_window_size(width, 700)
        picture = find(browser, ".picture")
        assert picture.get_property("scrollWidth") == picture.get_property("clientWidth"), width


def consent_by_keyboard(browser):
    tab_to(browser, "sam").send_keys(Keys.ENTER)
    wait_for(browser, "#waiting", "waits for consent")
    tab_to(browser, "Help Sam sleep well before the exam").send_keys(Keys.ENTER)
    wait_for(browser, "#why", "It waits because")
    tab_to(browser, "Grant").send_keys(Keys.ENTER)
    wait_for(browser, "h1 + p", "active")
    tab_to(browser, "Focus").send_keys(Keys.ENTER)
    wait_for(browser, "#intentions", "Help Sam sleep well")


def an_update_keeps_focus_scroll_and_typing(browser):
    browser.get(f"{HOME}users/sam/goals")
    field = find(browser, "input[name=text]")
    field.send_keys("half a wor")
    browser.execute_script("scrollTo(0, 120)")
    command("user", "goal.create", goal_id="markup", title=MARKUP, parent_goal_id="exam")
    wait_for(browser, "tbody", MARKUP)
    assert browser.switch_to.active_element == field
    assert field.get_property("value") == "half a wor"
    assert browser.execute_script("return scrollY") == 120


def a_focused_button_stays_with_its_goal(browser):
    for topic in ["walks", "sugar", "posture"]:
        command(
            "agent", "goal.create", goal_id=topic, title=f"Study {topic}", life_areas=["health"]
        )
    browser.get(f"{HOME}users/sam/consents")
    tab_to(browser, "Study sugar")
    grant = tab_to(browser, "Grant")
    for topic, focused in [("walks", grant), ("sugar", find(browser, "body"))]:
        command("user", "goal.drop", goal_id=topic)
        wait_for(browser, "#pending", topic, shown=False)
        assert browser.switch_to.active_element == focused, topic


def markup_stays_text(browser):
    for page in ["goals", "graph", "goal?goal_id=markup"]:
        browser.get(f"{HOME}users/sam/{page}")
        assert MARKUP in find(browser, "main").get_property("textContent"), page
        assert not browser.find_elements(By.CSS_SELECTOR, "main img, #injected"), page
        assert browser.title != "broken"


def every_page_loads_cleanly(browser):
    pages = [
        link.get_property("href") for link in browser.find_elements(By.CSS_SELECTOR, "#side nav a")
    ]
    assert len(pages) == 10
    for page in pages:
        browser.get(page)
        assert find(browser, "#side [aria-current]").get_property("href") == page
        loaded = browser.execute_script(
            "return performance.getEntriesByType('resource').map(it => it.name)"
        )
        assert loaded and all(address.startswith(HOME) for address in loaded), loaded
    # A script's error, or anything that the content policy had to stop, would be logged.
    assert browser.get_log("browser") == []


with chromium(script=True) as browser:
    browser.get(LINK)
    assert browser.current_url == HOME
    assert browser.execute_script("return document.cookie") == ""
    consent_by_keyboard(browser)
    the_graph_fits_its_card(browser)
    an_update_keeps_focus_scroll_and_typing(browser)
    a_focused_button_stays_with_its_goal(browser)
    markup_stays_text(browser)
    every_page_loads_cleanly(browser)

with chromium(script=False) as browser:
    browser.get(HOME)
    wait_for(browser, "#problem", "needs its token")
    browser.get(LINK)
    browser.get(f"{HOME}users/sam/merges")
    find(browser, "button[value='goal.merge']").click()
    wait_for(browser, "#merges", "No merge is suggested")
    browser.get(f"{HOME}users/sam/predictions?status=open")
    find(browser, "button[value=confirmed]").click()
    wait_for(browser, "#predictions", "The visa is approved", shown=False)
    browser.get(f"{HOME}users/sam/goal?goal_id=visa")
    find(browser, "input[name=reason]").send_keys("It came by post", Keys.ENTER)
    find(browser, "#complete").click()
    wait_for(browser, "#why", "It was completed")
    wait_for(browser, "#history", "It came by post")
