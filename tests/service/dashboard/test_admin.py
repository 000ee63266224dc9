"""Keys, erasure, a log's values, deletion and the record of changes, on screen."""

import re

import pandas as pd
from playwright.sync_api import expect

from tests.support.screen import MARKUP, Screen


def test_the_first_key_closes_an_open_service_and_keeps_its_maker_in(browser, sqlite_site):
    with browser.new_context() as context:
        screen = Screen(context.new_page(), sqlite_site.serve())
        screen.open("admin", key=None)
        screen.field("Name").fill("Grace")
        screen.field("admin").uncheck()
        screen.button("Make key").click()
        expect(screen.page.get_by_role("alert")).to_contain_text("The first key needs admin")
        screen.field("admin").check()
        screen.button("Make key").click()
        screen.confirm("Make the first key")
        expect(screen.region("Keys")).to_contain_text("Yours")
        secret = screen.field("the new key").inner_text()
        assert screen.api.get("/whoami").status_code == 401
        assert screen.api.get("/keys", headers={"Authorization": f"Bearer {secret}"}).is_success

        screen.field("Name").fill(MARKUP)
        screen.button("Make key").click()
        expect(screen.page.get_by_role("alert")).to_have_text("Choose at least one.")
        screen.field("read").check()
        screen.button("Make key").dblclick()
        expect(screen.button(f"Revoke {MARKUP}")).to_have_count(1)
        screen.look("keys")
        screen.button("Revoke Grace").click()
        expect(screen.page.get_by_role("dialog")).to_contain_text("No other key")
        screen.confirm("Revoke")
        expect(screen.page.get_by_role("alert")).to_contain_text("has been revoked")
        screen.finish()


def test_a_log_is_mended_erased_and_deleted_and_each_step_is_recorded(screen):
    api, page, name = screen.api, screen.page, "admin-log"
    definition = {"sensitive": ["sex"], "segments": ["site"], "features": ["age"]}
    api.put(f"/models/{name}", json=definition | {"positive_label": 1, "negative_labels": [0]})
    sexes = ["Female"] * 200 + ["Male"] * 200 + ["Femal", "F", MARKUP]
    rows = pd.DataFrame({"sex": sexes, "decision": 1, "age": 40})
    rows = rows.assign(prediction_id=rows.index, outcome=rows.index % 2, site=rows.index)
    api.post(f"/models/{name}/log", content=rows.to_csv(index=False)).raise_for_status()
    api.post("/datasets/from-log", json={"model": name, "name": "copy"}).raise_for_status()

    def logged():
        column = api.get(f"/models/{name}/values").json()["columns"][0]
        return {each["value"]: each["rows"] for each in column["values"]}

    screen.open(f"models/{name}/manage")
    expect(screen.main).to_contain_text("site had too many different values")
    page.get_by_text("Log more columns").click()
    screen.field("Segments").fill("branch\n site \n")
    screen.button("Add to the log").click()
    screen.confirm("Add")
    expect(screen.main).to_contain_text("site and branch")
    screen.field("Femal (1)").check()
    screen.field("F (1)").check()
    screen.field("Merge into").fill("Female")
    screen.look("manage")
    screen.button("Change values").click()
    screen.confirm("Merge")
    expect(screen.field("Female (202)")).to_be_visible()
    for label in ("Female (202)", "Male (200)", "Make them unknown"):
        screen.field(label).check()
    page.get_by_label("Keep the ticked values").check()
    screen.button("Change values").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"in 1 decision: “{MARKUP}”")
    screen.confirm("Make unknown")
    expect(screen.main).to_contain_text("1 decision changed")
    assert logged() == {"Female": 202, "Male": 200}
    screen.button("Reset the count").click()
    screen.confirm("Reset the count")
    expect(screen.main).not_to_contain_text("too many different values")

    screen.follow("Erase records")
    screen.field("Ids of the decisions").fill("0\n 1 \n\nnobody\n")
    screen.button("Erase").click()
    screen.confirm("Erase")
    verdict = screen.region("Verdict")
    expect(verdict).to_contain_text(re.compile("2 records erased.*nobody.*still holds"))
    expect(screen.field("Ids of the decisions")).to_have_value("nobody")
    screen.look("erasure")
    screen.button("Delete copy").click()
    screen.confirm("Delete")
    expect(verdict).not_to_contain_text("still holds")
    assert logged() == {"Female": 200, "Male": 200}

    screen.open(f"models/{name}/manage", key=screen.key("read"))
    expect(screen.region("Values of sex")).to_contain_text("Female")
    expect(screen.main.get_by_role("button")).to_have_count(0)

    screen.open(f"models/{name}/manage")
    screen.button("Delete").click()
    expect(screen.button("Delete the model")).to_be_disabled()
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(re.compile(name))
    assert api.get(f"/models/{name}").status_code == 404

    screen.open(f"changes?subject={name}")
    done = ["Deleted", "Erased 2", "Reset", "Made values unknown", "Merged", *["Declared"] * 2]
    expect(screen.region("Changes").locator("tbody tr")).to_contain_text(done)
    screen.look("changes")
    screen.field("Kind").select_option("log")
    expect(screen.region("Changes").locator("tbody tr")).to_have_count(4)
