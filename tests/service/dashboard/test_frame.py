"""What every page gets from the frame, tried on pages that use nothing else."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.screen import KEY, MARKUP

PAGES = Path(__file__).with_name("frame_pages.js").read_text()


@pytest.fixture
def screen(screen):
    def serve(folder, script):
        def fulfil(route):
            route.fulfill(body=script, content_type="text/javascript")

        screen.page.route(f"**/static/{folder}/index.js", fulfil)

    serve("build", PAGES.replace("../../../service/dashboard/static", ".."))
    serve("watch", "export const pages = [], tabs = [];")
    return screen


def declare(api, name, rows=None, **definition):
    labels = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    api.put(f"/models/{name}", json=labels | definition).raise_for_status()
    if rows is not None:
        api.post(f"/models/{name}/log", content=rows.to_csv(index=False)).raise_for_status()


def decisions(rows=12_000):
    """Even rates everywhere, over two years."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], rows),
            "race": random.choice(["a", "b", MARKUP], rows),
            "product": random.choice(["car", "home"], rows),
            "decision": random.integers(0, 2, rows),
            "timestamp": pd.date_range("2023-01-01", "2024-12-31", periods=rows).floor("s"),
        }
    )


def test_a_form_speaks_of_its_own_fields_and_keeps_its_typing(screen):
    page, name, edges = screen.page, screen.field("Name"), screen.field("Edges")
    screen.open("declare")
    screen.button("Declare").click()
    expect(name).to_have_accessible_description("Fill this in.")
    expect(name).to_be_focused()

    name.fill("Loan model 2024")
    edges.fill("25,old")
    page.keyboard.press("Enter")
    expect(name).to_have_accessible_description("Use letters, digits, dots and dashes.")
    expect(edges).to_have_accessible_description("This should be a number, got 'old'.")
    expect(page.get_by_role("alert")).to_have_count(2)
    screen.look("frame-errors")

    page.reload()
    expect(name).to_have_value("Loan model 2024")
    name.fill("frame-form")
    edges.fill("25,60")
    screen.field("No").fill("1")
    screen.button("Declare").click()
    expect(screen.field("No")).to_have_accessible_description(re.compile("also the positive"))


def test_a_revoked_key_says_so_and_loses_no_typing(screen):
    page = screen.page
    screen.open("declare", key=screen.key("train", name="Ada"))
    expect(page.get_by_role("banner")).to_contain_text("Ada train key")
    screen.field("Name").fill("frame-revoked")
    screen.field("Edges").fill("40")
    [key] = [key for key in screen.api.get("/keys").json()["items"] if key["name"] == "Ada"]
    screen.api.delete(f"/keys/{key['id']}")
    screen.button("Declare").click()
    expect(page.get_by_role("alert")).to_contain_text("has been revoked")
    screen.look("sign-in")

    screen.field("API key").fill("a-guess")
    page.keyboard.press("Enter")
    expect(screen.field("API key")).to_have_accessible_description(re.compile("is unknown"))
    screen.field("API key").fill(f" {KEY} ")
    page.keyboard.press("Enter")
    screen.button("Declare").click()
    expect(screen.main).to_contain_text("Declared.")
    assert screen.api.get("/models/frame-revoked").json()["sensitive"][0]["bins"] == [40]

    screen.button("Sign out").click()
    expect(screen.field("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_key_is_offered_only_what_it_may_do(screen):
    declare(screen.api, "frame-scopes")
    screen.open("models/frame-scopes", key=screen.key("audit"))
    expect(screen.link("Standing")).to_have_attribute("aria-current", "page")
    expect(screen.link("Send").or_(screen.link("Declare"))).to_have_count(0)
    screen.page.goto(f"{screen.url}/#/declare")
    expect(screen.main).to_contain_text("It needs the scope train")


def test_a_lost_answer_and_a_second_click_log_a_file_once(screen, tmp_path):
    page = screen.page
    declare(screen.api, "frame-once")
    decisions(50).to_csv(tmp_path / "rows.csv", index=False)
    screen.open("models/frame-once/send")

    def lose_the_answer(route):
        route.fetch(post_data=(tmp_path / "rows.csv").read_bytes())
        route.fulfill(status=502, body="Bad Gateway")

    page.route("**/log?*", lose_the_answer, times=1)
    screen.field("File").set_input_files(tmp_path / "rows.csv")
    screen.button("Send").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    screen.button("Send").click()
    expect(screen.main).to_contain_text("Sent.")
    expect(screen.main).to_contain_text("were ignored: 'colour'")
    screen.button("Send").click()
    expect(screen.main).to_contain_text("That is done")
    assert screen.api.get("/fairness?model=frame-once").json()["rows"] == 50

    with page.expect_download() as download:
        screen.button("Download").click()
    assert download.value.suggested_filename.endswith(".csv")


def test_a_list_outlasts_an_outage_and_an_error_stays_with_its_row(screen):
    page = screen.page
    for name in ("first", "stuck", "third", "fourth"):
        screen.api.post("/datasets", params={"name": name}, content="a,b\n1,2\n").raise_for_status()
    screen.open("tables")
    expect(screen.main).to_contain_text("were ignored: 'shade'")
    screen.button("Show more").click()
    assert page.url.endswith("?show=6")
    page.goto(f"{screen.url}/#/tables?show=1000")

    screen.field("Remark").fill("half typed")
    page.route("**/datasets?*", lambda route: route.fulfill(status=502), times=1)
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(screen.field("Remark")).to_be_focused()

    screen.button("Delete stuck").click()
    screen.confirm("Delete")
    screen.button("Delete first").click()
    expect(screen.button("Go back")).to_be_focused()
    screen.look("frame-question")
    page.keyboard.press("Escape")
    expect(screen.button("Delete first")).to_be_focused()
    for name in ("first", "third"):
        screen.button(f"Delete {name}").click()
        screen.confirm("Delete")
        expect(screen.button(f"Delete {name}")).to_have_count(0)
    expect(page.get_by_role("row").filter(has=page.get_by_role("alert"))).to_contain_text("stuck")


def test_a_report_keeps_its_state_in_the_url_and_is_green_only_without_reservations(screen):
    page, verdict, rows = screen.page, screen.region("Verdict"), decisions()
    declare(screen.api, "frame-report", rows, sensitive=["sex", "race"], segments=["product"])
    screen.open("models/frame-report/standing")
    expect(screen.region("Groups")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name="Rates: ")).to_have_count(6)
    screen.look("frame-report")
    page.emulate_media(color_scheme="dark")
    assert screen.violations() == []
    page.emulate_media(color_scheme="light")

    screen.field("By").select_option("sex")
    page.get_by_text("Figures of Rates as a table").click()
    page.reload()
    expect(screen.field("By")).to_have_value("sex")
    expect(screen.region("Rates, as a table")).to_contain_text("Dec 2024")
    expect(verdict).to_have_class("verdict good")
    expect(screen.link("Send")).to_have_attribute("href", re.compile(r"send\?by=sex$"))
    screen.look("frame-within")

    # The same selection rates, with every error falling on one group.
    rows["outcome"] = rows["decision"].where(rows["sex"] == "m", 1 - rows["decision"])
    declare(screen.api, "frame-errors", rows)
    screen.open("models/frame-errors/standing")
    expect(verdict).to_have_class("verdict unsure")
    expect(verdict).to_contain_text("false positive gap")
