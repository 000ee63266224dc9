"""The dashboard's whole path, in a real browser against a real server."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from fagtb.datasets import make_lending

KEY = "an-operators-own-long-secret"
MARKUP = "<img src=x onerror=document.title='ran'>"
PATIENCE = 240_000


@pytest.fixture
def page():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None:
        pytest.skip("Chromium is absent: install it, or put it on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()


def look(page, name):
    """Check that the page fits a phone. With SCREENSHOTS set, also save it at both widths."""
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 860})
        # Charts redraw after a resize; Playwright's own polling is barred by the page's policy.
        page.wait_for_timeout(150)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def test_from_a_file_to_an_audit(sqlite_site, page, tmp_path):
    server = sqlite_site.serve(
        admin_key=KEY, workers=1, training_threads=1, monitor_interval_seconds=0.3
    )
    api = server.client
    api.headers["Authorization"] = f"Bearer {KEY}"
    faults, requested = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: requested.append(request.url))

    def link(name):
        return page.get_by_role("link", name=name, exact=True)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    def with_markup(table):
        return table.rename(columns={"region": MARKUP}).replace({"sex": {"male": f"male {MARKUP}"}})

    # Signing in and reaching the upload need only the keyboard.
    page.goto(server.url)
    page.get_by_label("API key").fill("a-guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or has been revoked")
    look(page, "sign-in")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No models yet")).to_be_visible()
    look(page, "no-models")
    for _ in range(15):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Upload a table":
            break
    page.keyboard.press("Enter")

    (tmp_path / "empty.csv").touch()
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "empty.csv")
    button("Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("empty")
    look(page, "upload")
    with_markup(make_lending(2500, random_state=0)).to_csv(
        tmp_path / "loans.csv", index=False, sep=";"
    )
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "loans.csv")
    button("Upload").click()

    page.get_by_label("Label", exact=True).select_option("approved")
    page.get_by_label("Favourable value").select_option(label="yes")
    page.get_by_role("group", name="Groups").get_by_label("sex", exact=True).check()
    expect(page.get_by_text("Likely proxies").locator("..")).to_contain_text("occupation")
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    look(page, "table")
    button("Train").click()

    expect(page.get_by_role("progressbar", name="The whole job")).to_be_visible()
    look(page, "training")
    expect(link("Open loans")).to_be_visible(timeout=PATIENCE)
    expect(page.get_by_role("row").filter(has_text="unconstrained")).to_be_visible()
    look(page, "frontier")
    model = api.get("/models/loans").json()
    fair, plain = model["deployment"]["live"], model["versions"][-1]
    button(f"Deploy version {plain}").click()
    expect(button(f"Deploy version {fair}")).to_be_visible()

    link("Open loans").click()
    expect(page.get_by_text("No logged decisions here")).to_be_visible()
    look(page, "no-decisions")
    link("Monitors").click()
    button("Add monitor").click()
    expect(page.get_by_role("heading", name="p-rule at least 0.8")).to_be_visible()
    traffic = with_markup(make_lending(6000, random_state=1, drift=0.5))
    traffic = traffic.assign(prediction_id=traffic.index).rename(columns={"approved": "outcome"})
    for route in ("predict", "outcomes"):
        api.post(f"/models/loans/{route}", content=traffic.to_csv(index=False)).raise_for_status()
    expect(page.get_by_role("region", name="Alert history")).to_contain_text("Firing")
    look(page, "monitors")
    page.get_by_text("Change", exact=True).click()
    page.get_by_label("Alert below").first.fill("0.1")
    button("Save changes").click()
    expect(page.get_by_role("region", name="Alert history")).to_contain_text("Resolved")
    button("Delete").click()
    expect(page.get_by_role("heading", name="p-rule at least")).to_have_count(0)

    link("Fairness").click()
    p_rule = api.get("/fairness?model=loans").json()["metrics"]["p_rule"]
    expect(page.get_by_text("Over all 6,000 rows")).to_contain_text(p_rule["summary"])
    expect(page.get_by_role("region", name="Groups")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name="over time")).to_have_count(2)
    look(page, "fairness")
    with page.expect_download() as download:
        button("Download audit report").click()
    assert "female" in download.value.path().read_text()

    link("Scores and segments").click()
    button("Search").click()
    expect(page.get_by_role("status").filter(has_text="segment")).to_be_visible()
    expect(page.get_by_role("img", name="Outcome rate")).to_be_visible()
    look(page, "scores")

    link("Versions").click()
    button("Roll back to this").click()
    expect(page.get_by_text(f"Version {fair} is live")).to_be_visible()
    assert api.get("/models/loans/deployment").json()["live"] == fair
    look(page, "versions")
    link(f"Version {fair}").click()
    expect(page.get_by_role("region", name="What fairness cost")).to_be_visible()
    look(page, "version")

    link("Try a record").click()
    # By role, since the last page's charts name these inputs too until it is replaced.
    for name, value in (("credit_score", "420"), ("income", "15000"), ("debt_ratio", "0.8")):
        page.get_by_role("spinbutton", name=name, exact=True).fill(value)
    button("Score").click()
    expect(page.get_by_role("listitem").filter(has_text="credit_score is 420")).to_be_visible()
    look(page, "trial")
    assert api.get("/fairness?model=loans").json()["rows"] == 6000

    for section, shown in (("Alerts", "Resolved"), ("Jobs", "Succeeded"), ("Models", "Breach")):
        link(section).click()
        expect(page.get_by_role("main")).to_contain_text(shown)
        look(page, section.lower())
    assert faults == []
    assert [url for url in requested if server.url not in url or url.endswith("/x")] == []
