"""Versions on screen: importing, exporting, comparing, rolling out and using them."""

import json
import re
from dataclasses import replace

import pandas as pd
from playwright.sync_api import expect

from fagtb.datasets import make_lending
from tests.support.foreign import NUMBERS, fit_lightgbm, lending
from tests.support.jobs import upload
from tests.support.models import lending_model, lending_records, register, train_on
from tests.support.screen import MARKUP

JOB = {"timeout": 300_000}


def test_an_incumbent_is_imported_compared_recut_and_exported(screen, platform, tmp_path):
    page, verdict = screen.page, screen.region("Verdict")
    name = register(platform)
    dataset = upload(screen.api, make_lending(800, random_state=3), name=MARKUP)
    codes, regions = lending()["region"].factorize()
    incumbent = fit_lightgbm(lending()[NUMBERS].assign(region=codes).to_numpy())
    incumbent.save_model(file := tmp_path / "incumbent.txt")

    screen.open(f"import?model={name}")
    screen.field("Table to judge it on").select_option(dataset)
    expect(screen.field("Column to predict")).to_have_value("approved")
    screen.field("Model file").set_input_files(file)
    screen.field("Equal selection rates").check()
    screen.button("Import").click()
    expect(verdict).to_contain_text("set “Its inputs, in order” to their columns", **JOB)
    screen.link("Go back to the form").click()
    screen.field("Its inputs, in order").fill("\n".join([*NUMBERS, "region"]))
    page.get_by_role("group", name="codes").get_by_label("region").check()
    screen.field("Values of region").fill("\n".join(regions))
    screen.look("import")
    screen.button("Import").click()
    expect(verdict).to_contain_text(re.compile("Goal missed.*Version 1 is live"), **JOB)

    page.goto(f"{screen.url}/#/models/{name}/versions")
    expect(screen.region("Versions 1")).to_contain_text("No fairness goal")
    expect(screen.region("Versions 2")).to_contain_text("Imported from a LightGBM model")
    expect(page.get_by_role("heading", name=f"approved, by sex, from {MARKUP}")).to_be_visible()
    expect(page.locator("canvas")).to_have_count(0)
    screen.field("Table").select_option(dataset)
    screen.look("versions")
    screen.button("Compare").click()
    expect(screen.region("Versions").locator("tbody tr")).to_have_count(2, **JOB)
    job = screen.api.get(f"/jobs/{page.url.rpartition('/')[2]}").json()
    for group in job["comparison"][1]["changes"]["groups"]:
        row = screen.region("Changes by group").get_by_role(
            "row", name=re.compile(f"^{group['group']['sex']}")
        )
        expect(row.locator("[data-label='Newly selected']")).to_have_text(str(group["gained"]))
        expect(row.locator("[data-label='No longer selected']")).to_have_text(str(group["lost"]))
    screen.look("comparison")

    screen.follow("Version 2")
    with page.expect_download() as saved:
        screen.button("Download .fagtb").click()
    stored = screen.api.get(f"/models/{name}/versions/2/file").content
    assert saved.value.path().read_bytes() == stored
    with page.expect_download() as saved:
        screen.button("Download ONNX").click()
    assert saved.value.suggested_filename.endswith(".onnx")
    screen.unfold("Make a version with another cut-off")
    screen.field("Lowest score that is selected").fill("0.3")
    screen.button("Make the version").click()
    expect(screen.main).to_contain_text("Version 3 against version 2", **JOB)
    assert screen.api.get(f"/models/{name}/versions/3").json()["threshold"] == 0.3


def test_a_handful_of_people_neither_sets_a_figure_nor_is_hidden(screen, platform):
    table, test = make_lending(1500, random_state=0), make_lending(600, random_state=1)
    table.loc[:19, "sex"] = "other"
    test.loc[test["income"].nlargest(3).index, "sex"] = "other"
    fields = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
    params = {"constraint": None, "n_estimators": 20, "n_jobs": 1}
    trained = train_on(table, fields | {"params": params}, test, plain_baseline=False)
    evaluation = trained.card["evaluation"]
    judged, whole = (f"{evaluation[k]['p_rule']['value']:.3f}" for k in ("goal_figures", "metrics"))
    assert judged != whole

    screen.open(f"models/{register(platform, trained)}/versions", key=screen.key("audit"))
    expect(screen.region("Versions")).to_contain_text(re.compile(f"{judged}.*{whole} with small"))
    expect(screen.main.get_by_role("button")).to_have_count(0)
    screen.link("Version 1").click()
    expect(screen.region("Verdict")).to_contain_text(f"p-rule, as measured: {judged}")
    expect(screen.region("Groups")).not_to_contain_text("Impact ratio")
    expect(screen.link("Train again")).to_have_count(0)


def test_a_confirmed_goal_is_green_only_if_nothing_needs_a_second_look(screen, platform):
    plain = lending_model()
    confirmed = plain.card | {
        "goal": {"metric": "p_rule", "min_ratio": 0.5},
        "evaluation": plain.card["evaluation"] | {"goal_status": "confirmed"},
    }
    warned = [confirmed | {"warnings": texts} for texts in ([], ["it selects far fewer people"])]
    name = register(platform, *(replace(plain, card=card) for card in warned))
    screen.open(f"models/{name}/versions")
    rows = screen.region("Versions").locator("tbody tr")
    expect(rows.locator(".good")).to_have_text(["✓ Goal confirmed"])
    expect(rows.last).to_contain_text("Goal confirmed, with reservations")


def test_a_rollout_says_plainly_what_it_does(screen, platform):
    api, verdict, dialog = screen.api, screen.region("Verdict"), screen.page.get_by_role("dialog")
    narrow = lending_model(exclude=("income",))
    name = register(platform, narrow, lending_model(), narrow)
    route = f"/models/{name}/deployment"

    def predict(rows):
        records = [{k: v for k, v in one.items() if k != "income"} for one in lending_records(rows)]
        api.post(f"/models/{name}/predict", json={"records": records}).raise_for_status()

    def review(**fields):
        for label, version in fields.items():
            screen.field(label).select_option(version)
        screen.button("Review the change").click()

    predict(7)
    screen.open(f"models/{name}/rollout")
    review(Live="2")
    expect(dialog).to_contain_text("income")
    screen.confirm("Go back")
    assert api.get(route).json()["live"] == 1

    screen.field("Canary").select_option("3")
    screen.field("Canary's share, %").fill("100")
    screen.field("Why").fill(MARKUP)
    review(Live="1", Shadow="2")
    screen.confirm("Go ahead anyway")
    expect(verdict).to_contain_text("Version 3 answers all traffic")
    predict(40)
    screen.page.reload()
    expect(verdict).to_contain_text("Version 2 could not score any of its 40 records")
    expect(verdict).to_have_class(re.compile("bad"))
    expect(verdict).to_contain_text(MARKUP)
    rows = screen.region("Since the rollout began").locator("tbody tr")
    expect(rows.filter(has_text="Canary").locator("[data-label=Records]")).to_have_text("40")
    expect(rows.filter(has_text="Live")).to_contain_text("No record scored yet")
    screen.look("rollout")

    review(Live="", Canary="", Shadow="")
    expect(dialog).to_contain_text(f"Take {name} out of service?")
    api.put(route, json={"live": 3}).raise_for_status()
    screen.confirm("Take it out of service")
    expect(screen.page.get_by_role("alert")).to_contain_text("Someone else changed this")
    expect(verdict).to_contain_text("Version 3 is live")
    review()
    screen.confirm("Take it out of service")
    expect(verdict).to_contain_text("Not in service")
    screen.page.get_by_role("button", name="Go back to this").last.click()
    screen.confirm("Go ahead")
    expect(verdict).to_contain_text("Version 1 is live")


def test_a_record_is_tried_and_a_table_scored_and_neither_is_logged(screen, platform):
    api, page = screen.api, screen.page
    name = register(platform, lending_model(), lending_model(exclude=("income",)))
    table = make_lending(50, random_state=4).assign(**{MARKUP: range(50)})
    dataset = upload(api, table)

    screen.open(f"models/{name}/use")
    expect(screen.field("credit_score")).to_have_value("")
    screen.field("credit_score").fill("450")
    screen.button("Score").click()
    expect(screen.main).to_contain_text(re.compile("adverse value.*credit_score is 450"))
    screen.look("use")
    screen.field("Version").select_option("2")
    expect(screen.field("income")).to_have_count(0)
    expect(screen.field("credit_score")).to_have_value("450")
    expect(screen.main).to_contain_text("Out of date")
    screen.button("Score").click()
    expect(screen.region("Contributions")).not_to_contain_text("income")
    screen.field("credit_score").fill("800")
    expect(screen.main).to_contain_text("Out of date")
    example = json.loads(screen.field("the example").inner_text().split("JSON")[1].lstrip("'"))
    reply = api.post(f"/models/{name}/predict?log=false&version=2", json=example)
    assert reply.json()["warnings"] == []

    screen.follow("Choose a table")
    screen.field("Table").select_option(dataset)
    screen.field(MARKUP).check()
    screen.look("score")
    screen.button("Score").click()
    expect(screen.main).to_contain_text("50 rows scored", **JOB)
    with page.expect_download() as saved:
        screen.button("Download the scores").click()
    scores = pd.read_csv(saved.value.path())
    assert (set(scores["version"]), scores[MARKUP].tolist()) == ({2}, list(range(50)))

    screen.open(key=screen.key("predict"))
    screen.field("Model name").fill(name)
    screen.button("Open").click()
    screen.button("Score").click()
    expect(screen.region("Contributions")).to_contain_text("credit_score")
    assert api.get("/fairness", params={"model": name}).json()["rows"] == 0
