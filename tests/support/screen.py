"""The dashboard in a browser, with the checks that every page must pass."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
KEY = "an-operators-own-long-secret"
# Use it as a column's name or a group's value: if it ever becomes markup, the test fails.
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 30_000

_WIDE, _NARROW = {"width": 1280, "height": 860}, {"width": 375, "height": 860}
_REFUSAL = re.compile(r"Failed to load resource: .*(status of (4\d\d|50[234])|ERR_FAILED)")
_SLIPS = re.compile(r"\bNaN\b|\[object Object\]|Invalid Date|should match pattern")


def decided(rows, rate, **columns):
    """Rows for a log, of which just this share, evenly spread, is decided "yes"."""
    selected = np.diff(np.floor(np.arange(rows + 1) * rate + 1e-9)) > 0
    return pd.DataFrame({"decision": np.where(selected, "yes", "no"), **columns})


def mixed(*parts):
    """One log, in which the parts' rows take turns."""
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


class Screen:
    """A test fails on a console error, a request to another host, or a page that fails `look`.

    `open`, `follow` and the test's end look at the page that they leave, unless the test has.
    """

    def __init__(self, page, server):
        self.page, self.api, self.url = page, server.client, server.url
        self._faults, self._seen = [], set()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self._faults.append(error.stack))
        page.on("console", self._on_console)
        page.on("request", self._on_request)

    def open(self, route="", key=KEY):
        """Load `#/route` afresh, signed in with `key`. Drafts stay, as in a reload."""
        self._leave()
        self.page.goto(f"{self.url}/healthz")
        self.page.evaluate(
            "key => sessionStorage[key ? 'setItem' : 'removeItem']('fagtb-key', key)", key
        )
        self.page.goto(f"{self.url}/#/{route}")
        self.settle()

    def key(self, *scopes, name="tester"):
        """The secret of a new key."""
        reply = self.api.post("/keys", json={"name": name, "scopes": scopes})
        return reply.raise_for_status().json()["key"]

    def log(self, name, rows, **definition):
        """Declare a model that is served elsewhere, by default one of yes or no by sex, and log."""
        labels = {"positive_label": "yes", "negative_labels": ["no"]} if "decision" in rows else {}
        definition = {"sensitive": ["sex"]} | labels | definition
        self.api.put(f"/models/{name}", json=definition).raise_for_status()
        self.api.post(f"/models/{name}/log", content=rows.to_csv(index=False)).raise_for_status()

    def choose_file(self, rows, name="rows.csv", label="File"):
        content = rows.to_csv(index=False).encode()
        self.field(label).set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})

    def download(self, button):
        """The text of the file that a button saves."""
        with self.page.expect_download() as saving:
            self.button(button).click()
        return saving.value.path().read_text()

    def unfold(self, title):
        self.page.locator("summary", has_text=title).click()

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def region(self, name):
        """A table or a chart of bars, by its label; or "Verdict"."""
        return self.page.get_by_role("region", name=name, exact=True)

    @property
    def main(self):
        return self.page.get_by_role("main")

    def follow(self, name):
        self._leave()
        self.link(name).click()
        self.settle()

    def confirm(self, action):
        """Go ahead in the dialog that asks first."""
        self.page.get_by_role("dialog").get_by_role("button", name=action, exact=True).click()

    def settle(self):
        """Wait until nothing is loading."""
        expect(self.page.locator("h1")).to_be_visible()
        self._frames()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def look(self, name=None):
        """The page passes axe, has at most one verdict, shows no slip of ours and fits a phone.

        With SCREENSHOTS set to a folder, it is saved there: light, dark, narrow and printed.
        """
        page, route = self.page, self._route()
        self.settle()
        self._seen.add(route)
        name = name or re.sub(r"\W+", "-", route).strip("-") or "start"
        if folder := os.environ.get("SCREENSHOTS"):
            self._photograph(Path(folder), name)
        assert self.violations() == [], name
        assert page.locator(".verdict").count() <= 1, f"{name} has several verdicts"
        assert not _SLIPS.findall(self.main.inner_text()), name
        page.set_viewport_size(_NARROW)
        self._frames()
        width = page.evaluate("document.documentElement.scrollWidth")
        page.set_viewport_size(_WIDE)
        assert width <= _NARROW["width"], f"{name} is wider than a phone"

    def violations(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        # A page that is loading anew fades, and contrast is judged in its settled state.
        self.page.evaluate("document.getAnimations().forEach((one) => one.finish())")
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        return [
            (fault["id"], node["html"], node["failureSummary"])
            for fault in found["violations"]
            for node in fault["nodes"]
        ]

    def finish(self):
        assert self._faults == []
        self._leave()

    def _photograph(self, folder, name):
        def save(kind):
            self._frames()
            self.page.screenshot(path=folder / f"{name}{kind}.png", full_page=True)

        save("")
        self.page.emulate_media(color_scheme="dark")
        save("-dark")
        self.page.emulate_media(color_scheme="light", media="print")
        self.page.set_viewport_size(_WIDE | {"width": 720})
        save("-print")
        self.page.emulate_media(media="screen")
        self.page.set_viewport_size(_NARROW)
        save("-narrow")
        self.page.set_viewport_size(_WIDE)

    def _frames(self):
        """Effects run, and charts follow a new width, within a few frames."""
        self.page.evaluate(
            "async () => { for (const _ of 'four') await new Promise(requestAnimationFrame) }"
        )

    def _route(self):
        url = urlsplit(self.page.url)
        return url.path + url.fragment.partition("?")[0]

    def _leave(self):
        if self.page.locator("#app").count() and self._route() not in self._seen:
            self.look()

    def _on_console(self, message):
        # The browser logs each refusal, and tests ask for those.
        is_refusal = _REFUSAL.match(message.text) and "/static/" not in message.location["url"]
        if message.type == "error" and not is_refusal and "favicon" not in message.location["url"]:
            self._faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url) or request.url.endswith("/x"):
            self._faults.append(f"a request for {request.url}")
