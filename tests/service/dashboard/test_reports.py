"""Fairness reports, causes and drift, and the home page, on screen."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support.models import SEX, lending_model, lending_records, register, with_probabilities
from tests.support.screen import MARKUP, decided, mixed


def headline(screen):
    return screen.region("Verdict").get_by_role("heading")


def tile(screen, name):
    return screen.page.locator(".models > .card", has=screen.link(name))


def test_filters_are_picked_from_lists_kept_in_the_link_and_obeyed_by_the_download(screen):
    page, verdict = screen.page, screen.region("Verdict")
    rows = mixed(
        decided(600, 0.2, sex="F", site="North"),
        decided(600, 0.6, sex="M", site="North"),
        decided(600, 0.6, sex="F", site=MARKUP),
        decided(600, 0.6, sex="M", site=MARKUP),
    )
    rows["timestamp"] = pd.date_range("2024-01-01", "2024-06-30", periods=len(rows))
    screen.log("filtered", rows, segments=["site"])

    screen.open("models/filtered")
    expect(headline(screen)).to_have_text("Breach")
    screen.unfold("Search for segments")
    expect(screen.region("Unfair segments")).to_contain_text("North")
    expect(verdict).to_contain_text("The search found 1 unfair segment.")
    screen.field("Alike in").select_option("site")
    expect(verdict).to_contain_text("There is a breach among cases alike in site: North.")
    screen.unfold("Each stratum")
    expect(screen.region("Strata").locator("tbody tr")).to_contain_text(["North", MARKUP])
    screen.look("report")

    screen.unfold("Reference, small groups and limit")
    screen.field("Limit").fill("0.5")
    expect(headline(screen)).to_have_text("Within, with reservations")
    pooled = screen.region("Pooled disparities").get_by_role("row", name="p-rule")
    expect(pooled).to_contain_text("Inconclusive")

    screen.button("Reset").click()
    screen.field("site").select_option(label=f"{MARKUP} (1,200)")
    screen.field("Last day").fill("2024-05-31")
    covered = f"only decisions up to 31 May 2024 where site is {MARKUP}"
    expect(verdict).to_contain_text(covered)
    page.reload()
    expect(verdict).to_contain_text(covered)
    expect(headline(screen)).to_have_text("Within the limit")
    expect(screen.field("site")).to_have_value(MARKUP)
    kept = ((rows["site"] == MARKUP) & (rows["timestamp"] < "2024-06-01")).sum()
    assert f",{kept // 2}," in screen.download("Download as CSV")
    assert "<img" not in screen.download("Download the audit")
    expect(screen.link("Causes and drift")).to_have_attribute("href", re.compile("last=2024-05-31"))

    screen.field("Figure").select_option("demographic_parity_difference")
    screen.field("Limit").fill("5")
    expect(page.get_by_role("alert")).to_have_text(
        "The limit must be from 0 to 1. 0.05 is 5 points."
    )
    expect(verdict).to_have_count(0)
    screen.field("First day").fill("2024-06-02")
    expect(page.get_by_role("alert")).to_have_text("The first day is after the last day.")

    screen.open("models/filtered/fairness?where=site:nowhere")
    expect(screen.main).to_contain_text("No logged row has 'nowhere'", ignore_case=True)
    expect(screen.main).to_contain_text("No decision fits these filters")


def test_a_handful_of_people_is_not_the_headline_and_no_choice_of_groups_hides_a_breach(screen):
    verdict = screen.region("Verdict")
    rates = {"A": 0.6, "B": 0.3, MARKUP: 0.5}
    rows = mixed(
        *(decided(400, rate, race=race, sex=sex) for race, rate in rates.items() for sex in "FM"),
        decided(2, 0, race="D", sex="F"),
        decided(4, 1, race="D", sex="M"),
    )
    rows["timestamp"] = pd.date_range("2023-11-01", "2024-04-30", periods=len(rows))
    screen.log("crossed", rows, sensitive=["race", "sex"])

    screen.open("models/crossed/fairness")
    expect(verdict).to_contain_text(re.compile(r"ratio of 0\.50.*not compared: D / F and D / M"))
    expect(screen.page.get_by_role("img", name="Selection rate by month: ")).to_have_count(6)
    screen.unfold("Each month as a table")
    expect(screen.region("Periods")).to_contain_text(re.compile("Nov 2023.*Apr 2024"))
    screen.unfold("Figures of Selection rate")
    expect(screen.region("Selection rate by month, as a table")).to_contain_text(f"{MARKUP} / F")
    screen.unfold("Reference, small groups and limit")
    screen.field("Reference group").select_option("B / M")
    expect(screen.region("Groups").get_by_role("row", name="A / F")).to_contain_text("2.000")
    screen.look("intersections")
    screen.field("Small groups to leave out").select_option("None")
    expect(screen.region("Disparities").get_by_role("row", name="p-rule")).to_contain_text("0.000")

    screen.unfold("Set here")
    screen.page.emulate_media(media="print")
    expect(screen.page.get_by_text("reference B / M; groups left out: none")).to_be_visible()
    screen.page.emulate_media(media="screen")

    screen.field("Groups").and_(screen.page.locator("select")).select_option(label="sex")
    expect(headline(screen)).to_have_text("Within, with reservations")
    expect(verdict).to_contain_text("There is a breach by race × sex.")


def test_a_fair_total_is_not_green_above_a_late_breach_or_estimated_groups(screen):
    fair = mixed(decided(3000, 0.6, sex="F"), decided(3000, 0.6, sex="M"))
    late = mixed(decided(150, 0.2, sex="F"), decided(150, 0.6, sex="M"))
    fair["timestamp"], late["timestamp"] = "2024-03-01", "2024-03-02"
    screen.log("fair", fair)
    screen.log("late", pd.concat([fair, late]))
    guessed = with_probabilities(fair.replace({"sex": {"F": "female"}}), separation=5)
    screen.log("guessed", guessed.drop(columns="sex"), sensitive=[SEX])

    screen.open()
    expect(tile(screen, "fair").locator(".badge.good")).to_contain_text("Within the limit")
    expect(tile(screen, "late").locator(".badge.bad")).to_contain_text("Breach in recent decisions")
    expect(tile(screen, "guessed").locator(".badge")).to_contain_text("with reservations")
    screen.follow("late")
    expect(headline(screen)).to_have_text("Breach in recent decisions")
    expect(screen.region("Verdict")).to_contain_text("1 of 2 days, most recently 2 Mar 2024")
    screen.open("models/guessed/fairness")
    expect(screen.main).to_contain_text("Nobody's group is known")


def test_scores_that_shift_apart_are_not_stable_and_no_hopeless_search_is_offered(screen):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": ["F", "M"] * 1500, "site": ["a", "b", "c"] * 1000})
    rows["timestamp"] = pd.date_range("2024-01-01", "2024-08-31", periods=len(rows))
    shift = (rows["timestamp"] >= "2024-05-01") * rows["sex"].map({"F": -50, "M": 50})
    rows["score"] = (random.uniform(400, 750, len(rows)) + shift * 1.5).round()
    screen.log("credit-scores", rows, segments=["site"])

    screen.open("models/credit-scores/fairness?open=scores")
    expect(screen.page.get_by_role("img", name="Scores by group")).to_be_visible()
    expect(screen.main).not_to_contain_text("Search for segments")
    screen.follow("Look for the cause")
    expect(headline(screen)).to_have_text("Shifted")
    expect(screen.region("Verdict")).to_contain_text("The scores of F and M.")
    expect(screen.region("Drift of scores").locator(".badge")).to_contain_text(
        ["Shifted", "Shifted", "Shifted in a group"]
    )
    expect(screen.main).to_contain_text("No inputs are logged")


def test_a_served_model_shows_its_causes_and_the_live_version_beside_the_total(screen, platform):
    api, blind = screen.api, lending_model(exclude=("income", "occupation", "hours_per_week"))
    name = register(platform, blind, lending_model())
    api.post(f"/models/{name}/predict", json={"records": lending_records(4000)}).raise_for_status()
    api.put(f"/models/{name}/deployment", json={"live": 2}).raise_for_status()
    records = lending_records(600, seed=2)
    for record in records:
        record["credit_score"] -= 150 * (record["sex"] == "female")
    api.post(f"/models/{name}/predict", json={"records": records}).raise_for_status()

    screen.open(f"models/{name}/fairness")
    expect(screen.region("Verdict")).to_contain_text("Version 2 (live) alone is in breach")
    expect(headline(screen)).to_have_text("Breach in recent decisions")
    screen.field("Decided by").select_option(label="Version 2")
    expect(headline(screen)).to_have_text("Breach")
    screen.follow("Look for the cause")
    expect(screen.region("Verdict")).to_contain_text(re.compile("Shifted.*600 dec.*score .for fem"))
    expect(screen.region("Causes").locator("tbody tr").first).to_contain_text("credit_score")
    expect(screen.region("Drift of inputs").locator("tbody tr").first).to_contain_text("female")
