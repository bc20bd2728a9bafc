"""Label Studio's editor, driven with the mouse and keyboard as an annotator would."""

import os
import shutil
from contextlib import contextmanager

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from editor_model import Editor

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
INTERACTIVE = "**/interactive-annotating*"
COUNT_ACTIONS = """() => {
  if (window.actions === undefined)
    for (const name of ["pointerdown", "keydown", "wheel"])
      addEventListener(name, e => window.actions += e.isTrusted, true);
  window.actions = 0;
}"""
BOX_ON_SCREEN = """id => {
  const stage = Konva.stages.findLast(stage => stage.container().isConnected);
  const shape = stage.findOne(node => node.className == "Rect" && node.id().split("#")[0] == id);
  const box = shape.getClientRect({skipStroke: true}), page = stage.container().getBoundingClientRect();
  return [page.x + box.x, page.y + box.y, page.x + box.x + box.width, page.y + box.y + box.height];
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        executable = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


class EditorPage:
    def __init__(self, browser, url, email, password, invitation=None):
        self.url = url
        self.page = browser.new_context(viewport={"width": 1700, "height": 2400}).new_page()
        self.page.set_default_timeout(60_000)
        self.page.goto(url + (invitation or "/user/login/"))
        self.page.fill("#email", email)
        self.page.fill("#password", password)
        if invitation:
            self.page.locator("select").select_option(index=1)
        self.page.press("#password", "Enter")
        self.page.wait_for_url(lambda address: "/user/" not in address)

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

    def search(self, position, text):
        """Pick from the form's searchable list at that position, in place of what it holds."""
        field = self.page.locator(".hoi .htx-taxonomy:visible").nth(position)
        for remove in field.locator(".ant-select-selection-item-remove").all():
            remove.click()
        field.click()
        dropdown = self.page.locator(".htx-taxonomy-dropdown:visible").last
        dropdown.get_by_placeholder("Search").fill(text)
        dropdown.get_by_text(text).first.click()
        self.page.locator(".hoi").get_by_text("Hand", exact=True).click()
        dropdown.wait_for(state="hidden")

    def rows(self):
        lines = self.page.locator(".lsf-outliner-tree .lsf-tree-treenode")
        return lines.evaluate_all(
            "rows => rows.map(row => row.innerText + (row.querySelector('input')?.value ?? '')).join()"
        )

    def state(self):
        return Editor(self.results())

    def deselect(self):
        self.page.keyboard.press("u")

    def accept(self, region_id):
        self.select(region_id)
        self.page.keyboard.press("a")

    def delete(self, region_id):
        self.select(region_id)
        self.page.keyboard.press("Backspace")

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=6)
        self.page.mouse.up()

    def scroll_timeline(self, frames):
        area = self.page.locator(".lsf-timeline-frames__scroll").bounding_box()
        self.page.mouse.move(area["x"] + 400, area["y"] + 40)
        self.page.mouse.wheel(frames * PIXELS_PER_FRAME, 0)
        self.page.wait_for_timeout(300)

    @contextmanager
    def counted(self):
        """Yields a list that gets the number of presses, keys and scrolls that the page saw during the block."""
        self.page.evaluate(COUNT_ACTIONS)
        yield (count := [])
        count.append(self.page.evaluate("window.actions"))

    def drag_start(self, region_id, frames):
        row = self.page.locator(f".lsf-keypoints[data-id='{region_id}']")
        row.scroll_into_view_if_needed()
        edge = row.locator(".lsf-keypoints__point").first.bounding_box()
        x, y = edge["x"] + edge["width"] / 2, edge["y"] + edge["height"] / 2
        self.drag((x, y), (x + frames * PIXELS_PER_FRAME, y))

    def draw_span(self, hotkey, frames, scroll=0):
        """On the empty row above the others. Returns the new region's id."""
        known = set(self.state().regions)
        self.page.keyboard.press(hotkey)
        if scroll:
            self.scroll_timeline(scroll)
        lanes = self.page.locator(".lsf-timeline-frames__scroll")
        area = lanes.bounding_box()
        x, y = area["x"] + 300, area["y"] + 12
        self.drag((x, y), (x + frames * PIXELS_PER_FRAME, y))
        (drawn,) = set(self.state().regions) - known
        return drawn

    def go_to_frame(self, frame):
        self.page.locator(".lsf-frames-control").click()
        self.page.locator(".lsf-frames-control input").fill(str(frame))
        self.page.keyboard.press("Enter")
        self.page.wait_for_timeout(600)

    def box_on_screen(self, region_id):
        """The corners of the rectangle that the editor drew, in the page's pixels."""
        return self.page.evaluate(BOX_ON_SCREEN, region_id)

    def screenshot(self):
        return cv2.imdecode(np.frombuffer(self.page.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB)

    def submit(self):
        with self.page.expect_response(lambda response: "/annotations" in response.url and response.status == 201):
            self.page.get_by_role("button", name="Submit").first.click()

    @contextmanager
    def delayed_reply(self):
        """Asks for a refresh, and holds the backend's reply back until the block ends."""
        held = []
        self.page.route(INTERACTIVE, lambda route: held.append((route, route.fetch())), times=1)
        self.request_refresh()
        while not held:
            self.page.wait_for_timeout(50)
        yield {result["id"] for result in held[0][1].json()["data"]["result"]}
        held[0][0].fulfill(response=held[0][1])
        self.wait_for_reply()

    def request_refresh(self, command=None):
        if command:
            self.page.locator(".hoi [name=ask]").click()
            self.page.keyboard.type(command)
        else:
            self.page.locator(".hoi").get_by_text("refresh", exact=True).first.click()
        self.page.keyboard.press("Enter")

    def refresh(self, command=None):
        with self.page.expect_response(INTERACTIVE) as response:
            self.request_refresh(command)
        self.wait_for_reply()
        return response.value.json()["data"]["result"]

    def wait_for_reply(self):
        self.page.wait_for_function("!window.Htx.awaitingSuggestions")
        self.page.wait_for_timeout(200)
