"""From a file to a version, on screen: tables, each kind of training, and jobs."""

import re

import pandas as pd
from playwright.sync_api import expect

from fagtb.datasets import make_lending, make_pricing
from tests.support.jobs import ENDLESS, lending_job, submit, upload
from tests.support.models import with_probabilities
from tests.support.screen import MARKUP

GROUPS = "Columns that define the groups"


def choice(screen, legend, name):
    return screen.page.get_by_role("group", name=legend, exact=True).get_by_label(name, exact=True)


def start(screen, table, name):
    screen.open(f"train?dataset={upload(screen.api, table, name=f'{name}.csv')}")


def predict_approval(screen):
    screen.field("Column to predict").select_option("approved")
    screen.field("Favourable value").select_option("yes")


def train(screen, name, version=1):
    """The card of the version that the form makes."""
    screen.button("Train").click()
    expect(screen.link("Read its card")).to_be_visible(timeout=300_000)
    return screen.api.get(f"/models/{name}/versions/{version}").json()


def test_an_untidy_file_is_mended_and_trained_on_and_then_trained_on_again(screen, tmp_path):
    page, verdict, alert = screen.page, screen.region("Verdict"), screen.page.get_by_role("alert")
    table = make_lending(1500, random_state=0).rename(columns={"income": MARKUP})
    table = table.astype({"age": str}).replace({"region": {"west": MARKUP}})
    table.loc[:1, "age"], table.loc[2:3, "approved"] = "not given", "pending"
    (file := tmp_path / "untidy.csv").write_text(table.to_csv(index=False, sep=";") + "The end\n")

    screen.open("data")
    screen.button("Upload").click()
    expect(alert).to_have_text("Choose a file.")
    screen.field("File").set_input_files(file)
    screen.unfold("Reading options")
    screen.field("Lines to skip at the end").fill("1")
    screen.look("data")
    screen.button("Upload").click()
    expect(screen.main).to_contain_text(re.compile("1,500 rows.*semicolon"))
    screen.unfold("The first rows")
    expect(screen.region("The first rows")).to_contain_text(MARKUP)
    screen.look("table")

    screen.follow("Train a model")
    screen.field("Column to predict").select_option("approved")
    expect(screen.main).to_contain_text("it also has “pending” (2 rows)")
    screen.link("read the file again with it as missing").click()
    screen.button("Read again").click()
    expect(screen.field("Leave out the 2 rows without a value in approved")).to_be_checked()
    screen.field("Favourable value").select_option("yes")

    choice(screen, GROUPS, "age").check()
    expect(screen.main).to_contain_text("little can be shown")
    screen.field("Bands of age").fill("45, 30")
    screen.field("Model name").fill("Loan model 2024")
    screen.button("Train").click()
    expect(alert).to_contain_text("without spaces")
    screen.field("Model name").fill("untidy")
    screen.button("Train").click()
    expect(alert).to_have_text("The bands of age need rising numbers, such as 25, 60.")
    screen.field("Bands of age").fill("45")
    page.get_by_label("“not given” means that age is not known").check()
    sizes = screen.region("Group sizes").locator("tbody th")
    expect(sizes).to_have_text(["age under 45", "age 45 and over"])
    choice(screen, GROUPS, "region").check()
    screen.unfold("Merge values of region")
    for region in ("north", "south", "east"):
        screen.field(f"{region} counts as").fill("home")
    expect(sizes).to_have_count(4)

    choice(screen, "Inputs", "sex").uncheck()
    screen.field("Equal error rates").check()
    screen.field("Largest gap, in points").fill("30")
    for title in ("Directions", "Reason codes", "Segments", "More alternatives", "Cut-off", "Kind"):
        screen.unfold(title)
    screen.field(f"A higher {MARKUP}").select_option("1")
    screen.field("Code for debt_ratio").fill("D1")
    screen.field("Selected, wrongly").fill("-5")
    screen.field("Trees").fill("0")
    screen.button("Train").click()
    expect(screen.field("Trees")).to_have_accessible_description(re.compile("at least 1"))
    screen.field("Trees").fill("15")
    page.reload()
    expect(screen.field("Bands of age")).to_have_value("45")
    screen.look("train")

    first = train(screen, "untidy")
    assert first["sensitive"][0] == {"column": "age", "bins": [45]}
    assert (first["unknown_values"], first["unlabeled_rows"]) == (["not given"], 2)
    assert first["goal"] == {"metric": "fpr_fnr", "max_gap": 0.3}
    assert first["settings"]["params"]["monotone_constraints"] == {MARKUP: 1}
    screen.look("job")
    screen.follow("Read its card")
    expect(verdict).to_contain_text("Both error gaps at most 30 points")
    expect(screen.region("Disparities").locator(".badge")).to_have_count(0)
    expect(screen.region("Changes by group")).to_contain_text(f"age 45 and over / {MARKUP}")
    for title in ("Performance in each", "Each cut-off", "Every setting", "round by round"):
        screen.unfold(title)
    screen.look("card")

    # With no draft left, all that the form knows is from the version.
    page.evaluate("sessionStorage.clear()")
    screen.open(f"train?dataset={first['dataset']}")
    expect(choice(screen, "Inputs", "sex")).not_to_be_checked()
    second = train(screen, "untidy", 2)
    assert second["settings"] == first["settings"]

    screen.link("untidy.csv").click()
    screen.button("Delete untidy.csv").click()
    screen.confirm("Delete the table")
    expect(screen.region("Tables")).to_be_visible()
    assert screen.api.get(f"/datasets/{first['dataset']}").status_code == 404


def test_a_useless_model_is_held_back_and_its_job_stays_current(screen):
    verdict = screen.region("Verdict")
    start(screen, make_lending(800, random_state=1), "useless")
    predict_approval(screen)
    choice(screen, GROUPS, "sex").check()
    screen.unfold("Cut-off")
    screen.field("Set the cut-off").select_option("threshold")
    screen.field("Lowest score that is selected").fill("0.999")
    screen.unfold("Kind of model")
    screen.field("Trees").fill("5")
    train(screen, "useless")
    expect(verdict).to_contain_text(re.compile("Trivial model.*was held back"))
    expect(screen.page.locator(".good")).to_have_count(0)

    screen.button("Make live: version 1").click()
    screen.confirm("Go ahead anyway")
    expect(verdict).to_contain_text("Version 1 is live")
    screen.page.reload()
    expect(verdict).to_contain_text("Version 1 is live")
    expect(screen.main).not_to_contain_text("not live")

    screen.link("Change the settings").click()
    screen.page.get_by_label("A linear model").check()
    expect(screen.page.get_by_label("Replace version 1")).not_to_be_checked()
    assert train(screen, "useless", 2)["algorithm"] == "demographic_parity_linear"
    expect(verdict).to_contain_text("Version 2 is not in service. Version 1 is live.")


def test_a_search_for_fair_prices_shows_its_alternatives(screen):
    table = make_pricing(1200, random_state=0).drop(columns=["exposure", "claims", "claim_cost"])
    start(screen, table, "prices")
    screen.field("A number").check()
    screen.field("Column to predict").select_option("premium")
    screen.field("Better for the person").select_option("true")
    choice(screen, GROUPS, "sex").check()
    screen.field("Ratio of means").check()
    screen.page.get_by_label("Also train for other limits").check()
    screen.field("Other limits").fill("95")
    screen.button("Train").click()
    expect(screen.field("Other limits")).to_have_accessible_description(re.compile("from 0 to 1"))
    screen.field("Other limits").fill("0.95")
    screen.unfold("Loss and tuning")
    screen.field("Loss").select_option("gamma")
    screen.field("Trees").fill("10")
    assert train(screen, "prices")["settings"]["lower_is_better"]

    made = ["ratio at least 0.9", "ratio at least 0.95", "No fairness goal"]
    expect(screen.region("Versions").locator("tbody tr")).to_contain_text(made)
    expect(screen.region("Changes by group")).to_contain_text("Pay more")
    screen.field("Performance").select_option("mae")
    screen.page.reload()
    expect(screen.region("Versions")).to_contain_text("Mean absolute error")
    assert "premium" in screen.download("Download the record of alternatives")
    screen.look("frontier")
    screen.follow("Read its card")
    expect(screen.region("Groups")).to_contain_text("Mean score")


def test_claims_on_a_workbook_s_second_sheet_are_modelled_per_unit_of_exposure(screen, tmp_path):
    table = make_pricing(600, random_state=0).drop(columns=["premium", "claim_cost"])
    with pd.ExcelWriter(file := tmp_path / "claims.xlsx") as workbook:
        table.head(3).to_excel(workbook, sheet_name="Example", index=False)
        table.to_excel(workbook, sheet_name="Policies", index=False)
    screen.open("data")
    screen.field("File").set_input_files(file)
    screen.unfold("Reading options")
    screen.field("Sheet").fill("Policies")
    screen.button("Upload").click()
    expect(screen.main).to_contain_text("600 rows")

    screen.link("Train a model").click()
    screen.field("A number").check()
    screen.field("Column to predict").select_option("claims")
    screen.field("Better for the person").select_option("true")
    screen.field("Exposure").select_option("exposure")
    choice(screen, GROUPS, "sex").check()
    screen.unfold("Loss and tuning")
    screen.field("Loss").select_option("poisson")
    screen.field("Trees").fill("10")
    card = train(screen, "claims")
    assert card["exposure"] == "exposure"
    assert "exposure" not in [each["name"] for each in card["input_schema"]]


def test_groups_can_be_probabilities(screen):
    table = with_probabilities(make_lending(1200, random_state=0)).drop(columns="sex")
    start(screen, table, "estimated")
    predict_approval(screen)
    screen.page.get_by_label("Groups are known only as probabilities").check()
    for column in ("p_female", "p_male"):
        choice(screen, "Columns of probabilities", column).check()
    screen.field("What they estimate").fill("gender")
    screen.field("Group of p_female").fill(MARKUP)
    screen.field("Area").select_option("region")
    screen.unfold("Segments and weights")
    screen.field("Weight of each row").select_option("hours_per_week")
    expect(screen.region("Group sizes")).to_contain_text(re.compile("Expected rows.*<img"))
    screen.unfold("Kind of model")
    screen.field("Trees").fill("10")
    card = train(screen, "estimated")
    assert card["sensitive"][0]["probabilities"] == {MARKUP: "p_female", "p_male": "p_male"}
    assert card["sensitive"][0]["area"] == "region"
    assert card["settings"]["sample_weight"] == "hours_per_week"
    screen.link("Read its card").click()
    expect(screen.main).to_contain_text("Nobody's group is known")


def test_a_cancelled_job_leads_back_to_its_form_and_can_be_deleted(screen):
    dataset = upload(screen.api, make_lending(500, random_state=2), name="waiting.csv")
    ahead = submit(screen.api, lending_job(dataset, params=ENDLESS))
    try:
        screen.open(f"train?dataset={dataset}")
        predict_approval(screen)
        choice(screen, GROUPS, "sex").check()
        screen.button("Train").click()
        expect(screen.main).to_contain_text("Waiting for its turn")
        screen.look("waiting")
        screen.button("Cancel").click()
        screen.confirm("Cancel the job")
        expect(screen.region("Verdict")).to_contain_text("Cancelled")
    finally:
        # The other tests share the one worker.
        screen.api.post(f"/jobs/{ahead}/cancel")
    screen.follow("Go back to the form")
    expect(choice(screen, GROUPS, "sex")).to_be_checked()
    screen.open("jobs?model=waiting")
    screen.look("jobs")
    screen.link("Training waiting").click()
    screen.button("Delete").click()
    screen.confirm("Delete the job")
    expect(screen.page.locator("h1")).to_have_text("Jobs")
    assert screen.api.get("/jobs?model=waiting").json()["items"] == []
