"""Label Studio's editor, driven with the mouse and keyboard as an annotator would."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
ANNOTATION = "window.Htx.annotationStore.selected"
PIXELS_PER_FRAME = 16


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        executable = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


class EditorPage:
    def __init__(self, browser, url, email, password):
        self.url = url
        self.page = browser.new_context(viewport={"width": 1700, "height": 1100}).new_page()
        self.page.set_default_timeout(60_000)
        self.page.goto(f"{url}/user/login/")
        self.page.fill("#email", email)
        self.page.fill("#password", password)
        self.page.keyboard.press("Enter")
        self.page.wait_for_url(lambda address: "login" not in address)

    def open(self, project, row=0):
        self.page.goto(f"{self.url}/projects/{project}/data")
        self.page.locator(".lsf-table-row").nth(row).locator(".lsf-table__cell").nth(2).click()
        self.wait_until_loaded()

    def wait_until_loaded(self):
        self.page.wait_for_function(
            f"window.Htx?.annotationStore?.selected?.objects[0]?.length > 1 && {ANNOTATION}.regions.length",
            timeout=180_000,
        )
        self.page.wait_for_timeout(500)

    def results(self):
        return self.page.evaluate(f"JSON.parse(JSON.stringify({ANNOTATION}.serializeAnnotation()))")

    def selected(self):
        return self.page.evaluate(f"{ANNOTATION}.highlightedNode?.cleanId")

    def select(self, region_id):
        if self.selected() != region_id:
            number = self.page.evaluate(
                f"id => {ANNOTATION}.regions.find(r => r.cleanId == id).region_index", region_id
            )
            row = self.page.locator(".lsf-tree-node-content-wrapper").filter(
                has=self.page.get_by_text(str(number), exact=True)
            )
            row.click(position={"x": 70, "y": 12})
            self.page.wait_for_function(f"id => {ANNOTATION}.highlightedNode?.cleanId == id", arg=region_id)

    def choose(self, label):
        self.page.locator(f'.hoi input[name="{label}"]:visible').click()

    def request_refresh(self):
        self.page.locator(".hoi").get_by_text("refresh", exact=True).click()
        self.page.keyboard.press("Enter")

    def refresh(self):
        with self.page.expect_response("**/interactive-annotating*") as response:
            self.request_refresh()
        self.wait_for_reply()
        return response.value.json()["data"]["result"]

    def wait_for_reply(self):
        self.page.wait_for_function("!window.Htx.awaitingSuggestions")
        self.page.wait_for_timeout(200)
