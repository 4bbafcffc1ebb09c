"""A person at a headless Chromium or Firefox, which can reach nothing but this machine."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.common import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "app.update.disabledForTesting": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    **dict.fromkeys(
        (
            *("app.normandy.enabled", "app.update.auto", "browser.region.update.enabled"),
            *("browser.safebrowsing.malware.enabled", "browser.safebrowsing.phishing.enabled"),
            *("browser.search.update", "datareporting.healthreport.uploadEnabled"),
            *("datareporting.policy.dataSubmissionEnabled", "datareporting.usage.uploadEnabled"),
            *("dom.push.connection.enabled", "extensions.systemAddon.update.enabled"),
            *("extensions.update.enabled", "media.gmp-manager.updateEnabled"),
            *("network.captive-portal-service.enabled", "network.connectivity-service.enabled"),
            *("toolkit.telemetry.enabled", "toolkit.telemetry.unified"),
        ),
        False,
    ),
}
KEYS = {
    "forward": Keys.UP,
    "back": Keys.DOWN,
    "left": (Keys.SHIFT, Keys.LEFT),
    "right": (Keys.SHIFT, Keys.RIGHT),
    "turn_left": Keys.LEFT,
    "turn_right": Keys.RIGHT,
    "take": Keys.SPACE,
    "place": Keys.SPACE,
    "discard": Keys.DELETE,
}
LAPTOP, TABLET, TABLET_UPRIGHT = (1366, 660), (1024, 694), (810, 1010)


def program(*names):
    """The first of `names` that is on the PATH. The test is skipped if none is."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def start_chromium(profile, block_site_data=False):
    options = webdriver.ChromeOptions()
    if block_site_data:
        options.add_experimental_option("prefs", {"profile.default_content_setting_values.cookies": 2})
    options.binary_location, options.accept_insecure_certs = program("chromium"), True
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*CHROMIUM_FLAGS, *as_root, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.accept_insecure_certs = options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Browser:
    def __init__(self, profile, kind="chromium", **options):
        os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true", MOZ_CRASHREPORTER_DISABLE="1")
        self.kind, self._errors = kind, []
        self.driver = start_chromium(profile, **options) if kind == "chromium" else start_firefox()
        if kind == "firefox":
            self.driver.script.add_javascript_error_handler(lambda error: self._errors.append(error.text))
        self.resize(*LAPTOP)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def resize(self, width, height):
        self._size = width, height
        if self.kind == "chromium":
            metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        else:
            viewport = {"width": width, "height": height}
            self.driver.browsing_context.set_viewport(
                context=self.driver.current_window_handle, viewport=viewport
            )

    def until(self, condition, ignoring=()):
        wait = WebDriverWait(self.driver, 60, poll_frequency=0.03, ignored_exceptions=ignoring)
        return wait.until(lambda _: condition())

    def texts(self, selector):
        """Of the elements that are shown."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((node) => node.checkVisibility()).map((node) => node.textContent)"""
        return self.driver.execute_script(script, selector)

    def shows(self, selector, words=""):
        return any(words in text for text in self.texts(selector))

    def sees(self, selector, words=""):
        self.until(lambda: self.shows(selector, words))

    def fits(self):
        """Whether the page needs no scrolling."""
        script = "const page = document.documentElement; return [page.scrollWidth, page.scrollHeight]"
        return tuple(self.driver.execute_script(script)) == self._size

    def pixels(self, selector):
        """A canvas, in RGB."""
        script = """const canvas = document.querySelector(arguments[0]), { width, height } = canvas;
            return [height, width, [...canvas.getContext("2d").getImageData(0, 0, width, height).data]]"""
        height, width, values = self.driver.execute_script(script, selector)
        return np.reshape(values, (height, width, 4))[..., :3]

    def find(self, selector, words=""):
        """Waits for the element: each window hears from the server in its own time."""
        self.sees(selector, words)
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector, words=""):
        """Tries again if the page has just redrawn the element, or is inert while it reconnects."""
        missed = (StaleElementReferenceException, ElementClickInterceptedException)
        self.until(lambda: self.find(selector, words).click() or True, ignoring=missed)

    def press(self, *keys):
        """Presses each key in turn. A tuple is a modifier and a key."""
        actions = ActionChains(self.driver, duration=0)
        for key in keys:
            if isinstance(key, tuple):
                actions.key_down(key[0]).send_keys(key[1]).key_up(key[0])
            else:
                actions.send_keys(key)
        actions.perform()

    def say(self, text):
        self.press(text, Keys.ENTER)

    def choose(self, *answers):
        for number, answer in enumerate(answers):
            self.click(f"label:has([name=question{number}][value={answer}])")

    def errors(self):
        """Scripts' errors since the last call, and in Chromium what the page's policy refused.

        A request to a server that is down may fail.
        """
        if self.kind == "chromium":
            log = self.driver.get_log("browser")
            self._errors += [entry["message"] for entry in log if entry["level"] == "SEVERE"]
        errors, self._errors = self._errors, []
        return [text for text in errors if "/socket?" not in text and "/check - " not in text]


class Window:
    """One of several people at a browser. Each host name under `localhost` has a storage of its own."""

    def __init__(self, browser, name):
        self._browser, self._host = browser, f"{name}.localhost"
        browser.driver.switch_to.new_window("window")
        browser.resize(*LAPTOP)
        self._handle, browser.window = browser.driver.current_window_handle, self

    def __getattr__(self, name):
        if self._browser.window is not self:
            self._browser.driver.switch_to.window(self._handle)
            self._browser.window = self
        return getattr(self._browser, name)

    def open(self, link):
        self.driver.get(link.replace("127.0.0.1", self._host))
