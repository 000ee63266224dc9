"""Auditing a file, declaring a model, adding to its log and reading single decisions, on screen."""

import io
import re

import pandas as pd
from playwright.sync_api import expect

from fagtb.datasets import make_pricing
from tests.support.models import lending_records, register
from tests.support.screen import MARKUP, decided, mixed


def tick(screen, legend, label):
    screen.page.get_by_role("group", name=legend).get_by_label(label, exact=True).check()


def read(screen, rows, name):
    screen.choose_file(rows, name)
    screen.button("Read the file").click()


def test_a_file_of_decisions_becomes_a_report_and_leaves_no_copy(screen):
    # Each department treats the sexes alike, but women apply to the harder one.
    rows = mixed(
        decided(200, 0.8, sex="F", department="easy"),
        decided(800, 0.8, sex="M", department="easy"),
        decided(800, 0.4, sex="F", department="hard"),
        decided(200, 0.4, sex="M", department="hard"),
    )
    rows.loc[:1, "decision"] = "pending"
    rows = rows.rename(columns={"decision": "outcome", "department": MARKUP}).assign(marks=50)

    screen.open("audit")
    screen.look("audit-start")
    read(screen, rows, "Admissions 1973.csv")
    screen.field("Decision").select_option("outcome")
    screen.page.get_by_label(re.compile(r"^yes \(")).check()
    expect(screen.main).to_contain_text("All other values count as not selected")
    screen.field("Score").select_option("marks")
    tick(screen, "Values that are no decision", "pending (2 rows)")
    tick(screen, "Columns that define the groups", "sex")
    tick(screen, "Segments", MARKUP)
    screen.page.reload()
    expect(screen.field("Model name")).to_have_value("Admissions-1973")
    expect(screen.region("Group sizes")).to_contain_text("1,000")
    screen.look("audit")
    screen.choose_file(rows, label="The file again")
    screen.button("Make the report").click()
    verdict = screen.region("Verdict")
    expect(verdict).to_contain_text(re.compile(r"Breach.*ratio of 0\.66"))
    screen.field("Alike in").select_option(MARKUP)
    expect(screen.region("Pooled disparities")).to_contain_text("Within the limit")
    expect(verdict.get_by_role("heading")).to_have_text("Breach")
    assert screen.api.get("/fairness?model=Admissions-1973").json()["decided"] == len(rows) - 2
    assert "Admissions 1973.csv" not in screen.api.get("/datasets").text


def test_a_file_of_prices_is_audited_and_monitored(screen):
    screen.open("audit")
    read(screen, make_pricing(1000, random_state=0), "premiums.csv")
    screen.field("Prices or other amounts").check()
    screen.field("Price or amount").select_option("premium")
    screen.field("Outcome").select_option("claim_cost")
    screen.field("Exposure").select_option("exposure")
    screen.field("Lower is better, as for a price").check()
    tick(screen, "Columns that define the groups", "sex")
    screen.button("Make the report").click()
    expect(screen.region("Verdict")).to_contain_text(re.compile("Breach.* male is worse off"))
    screen.follow("Monitors")
    screen.button("Add monitor").click()
    expect(screen.main).to_contain_text("Standardized mean gap at most 0.2, by sex")


def test_a_model_is_declared_logged_given_outcomes_and_made_a_table_of(screen):
    page, name, verdict = screen.page, "declared", screen.region("Verdict")
    rows = mixed(decided(30, 0.5, age=30), decided(30, 0.5, age=50))
    rows = rows.assign(ref=[f"{MARKUP}/{at}" for at in rows.index], income=rows.index * 100)

    screen.open("declare")
    screen.field("Model name").fill("Loan model 2024")
    screen.field("Decision that selects").fill("yes")
    screen.field("Other decisions").fill("no")
    screen.field("Columns that define the groups").fill("age: 45, 25")
    screen.field("Inputs").fill("income")
    screen.unfold("Your own names")
    screen.field("Id").fill("ref")
    screen.button("Declare the model").click()
    expect(page.get_by_role("alert")).to_contain_text("without spaces")
    screen.field("Model name").fill(name)
    screen.button("Declare the model").click()
    expect(page.get_by_role("alert")).to_contain_text("The bands of age need rising numbers")
    screen.look("declare")
    screen.field("Columns that define the groups").fill("age: 45")
    screen.button("Declare the model").click()

    screen.choose_file(rows.replace({"decision": {"no": "maybe"}}))
    screen.button("Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("maybe")
    screen.choose_file(rows)
    screen.button("Upload").dblclick()
    expect(verdict).to_contain_text("60 decisions added from rows.csv")
    screen.look("upload")

    screen.open(f"upload?model={name}", key=screen.key("predict"))
    screen.field("Outcomes or groups").check()
    outcomes = rows[["ref"]].assign(outcome=rows["decision"])
    outcomes.loc[0, "ref"] = "nobody"
    screen.choose_file(outcomes)
    screen.button("Upload").click()
    expect(verdict).to_contain_text(re.compile("59 decisions updated.*the id nobody"))

    screen.open(f"models/{name}/log")
    screen.field("age").select_option(label="under 45 (30)")
    screen.field("Outcome").select_option("unknown")
    expect(screen.region("Decisions").locator("tbody tr")).to_contain_text(["age under 45"])
    assert len(pd.read_csv(io.StringIO(screen.download("Export CSV")))) == 1
    screen.follow(f"{MARKUP}/0")
    screen.field("Outcome").select_option("yes")
    screen.button("Save the outcome").click()
    expect(screen.main).to_contain_text("Correct its outcome")

    screen.follow("Retrain")
    screen.button("Make the table").click()
    expect(screen.main).to_contain_text(re.compile("The table is ready.*Rows60"))
    expect(screen.link("Train on it")).to_have_attribute("href", re.compile(r"train\?dataset=\w+$"))


def test_a_refusal_is_found_by_its_id_with_its_reasons(screen, platform):
    name = register(platform)
    screen.api.post(f"/models/{name}/predict", json={"records": lending_records(30)})
    refused = screen.api.get(f"/models/{name}/predictions?decision=no").json()["items"][0]

    screen.open(f"models/{name}/log", key=screen.key("audit"))
    screen.button("Show more").click()
    expect(screen.region("Decisions").locator("tbody tr")).to_have_count(30)
    screen.field("Id of a decision").fill("nobody")
    screen.button("Find").click()
    expect(screen.page.get_by_role("alert")).to_have_text("This log has no decision with that id.")
    screen.field("Id of a decision").fill(refused["prediction_id"])
    screen.page.keyboard.press("Enter")
    expect(screen.main).to_contain_text("Principal reasons against")
    expect(screen.region("Contributions")).to_contain_text("credit_score")
    expect(screen.main.get_by_role("button")).to_have_count(0)
    expect(screen.link("Retrain")).to_have_count(0)
