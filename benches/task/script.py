"""The task as a plain Playwright script, which checks nothing. Prints the seconds that its steps took."""

import sys
import time

from playwright.sync_api import sync_playwright

browser_path, url, member, amount, note = sys.argv[1:]
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=browser_path)
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(url)
    began = time.perf_counter()
    page.fill("#member", member)
    page.click("#search")
    page.click("a.open >> nth=0")
    page.fill("#amount", amount)
    page.fill("#note", note)
    page.click("#save")
    page.wait_for_selector(".saved")
    print(time.perf_counter() - began)
    browser.close()
