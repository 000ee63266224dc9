"""Monitors and their alerts, on screen."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support.processes import wait_for
from tests.support.screen import MARKUP, decided, mixed


def gap(rows, rate, day):
    """Women are selected at this rate, and men at 60%."""
    return mixed(decided(rows, rate, sex="F"), decided(rows, 0.6, sex="M")).assign(timestamp=day)


def listed(screen, what, model, **query):
    return screen.api.get(f"/{what}", params={"model": model, **query}).json()["items"]


def caught_up(screen, model):
    wait_for(lambda: all(one["caught_up"] for one in listed(screen, "monitors", model)))


def card(screen, title):
    return screen.page.locator(".card", has=screen.page.get_by_role("heading", name=title))


def test_an_alert_is_raised_answered_and_closed_and_a_past_one_tells_nobody(screen, receiver):
    page, name, verdict = screen.page, "paged", screen.region("Verdict")
    screen.log(name, pd.concat([gap(400, 0.2, "2024-01-10"), gap(2500, 0.6, "2024-02-10")]))

    screen.open(f"models/{name}/monitors", key=screen.key("audit", name="Noor"))
    expect(screen.field("With the decisions already logged")).to_be_checked()
    screen.field("Name").fill(MARKUP)
    screen.field("risk-team").check()
    screen.field("Webhook").fill(receiver.url)
    page.route("**/monitors", lambda route: route.fulfill(status=502), times=1)
    screen.button("Add monitor").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing that you typed is lost")
    screen.button("Add monitor").dblclick()
    expect(screen.field("Webhook secret")).to_contain_text("whsec_")
    caught_up(screen, name)
    assert [one["name"] for one in listed(screen, "monitors", name)] == [MARKUP]
    (past,) = listed(screen, "alerts", name)
    assert past["deliveries"] == receiver.requests == []

    receiver.statuses += [200, *[500] * 50]
    screen.log(name, gap(600, 0.2, pd.Timestamp.now("UTC").isoformat()))
    (alert,) = wait_for(lambda: listed(screen, "alerts", name, state="firing"))
    route = f"/alerts/{alert['id']}"
    wait_for(lambda: any(one["last_error"] for one in screen.api.get(route).json()["deliveries"]))
    screen.follow("Alerts")
    screen.field("Model").select_option(name)
    expect(screen.region("Ended alerts")).to_contain_text(
        re.compile("Resolved.*Found in earlier rows.*10 Jan 2024")
    )
    screen.region("Firing alerts").get_by_role("link", name=f"{name}: {MARKUP}").click()
    expect(verdict).to_contain_text(re.compile("Firing.*has not been delivered"))
    expect(screen.region("Messages")).to_contain_text("Delivered")
    expect(screen.region("Messages")).to_contain_text("Trying again")
    screen.field("Note").fill(MARKUP)
    screen.button("Acknowledge").click()
    expect(card(screen, "Acknowledged")).to_contain_text("Noor, on")
    screen.look("alert")
    screen.link("See the report").click()
    expect(verdict).to_contain_text(re.compile("Breach.*1 alert is firing.*only decisions from"))

    screen.follow("Monitors")
    screen.button(f"Delete {MARKUP}").click()
    expect(page.get_by_role("dialog")).to_contain_text("the gap may remain")
    screen.confirm("Delete")
    expect(screen.region("Ended alerts").locator(".badge")).to_contain_text(["Closed", "Resolved"])

    screen.open(route[1:], key=screen.key("read"))
    expect(verdict).to_contain_text(re.compile("Closed.*The gap may still be there"))
    expect(card(screen, "Acknowledged")).to_contain_text(MARKUP)
    expect(screen.main).to_contain_text("has been deleted")
    expect(screen.main.get_by_role("button")).to_have_count(0)


def test_all_firing_alerts_are_counted_with_their_figures_and_an_edit_keeps_its_limit(screen):
    name, rows = "seven", gap(500, 0.2, "2024-01-10")
    screen.log(name, rows.assign(outcome=np.where(rows.index % 7 < 3, "yes", "no")))
    rules = [{"threshold": 0.7 + step / 100} for step in range(6)]
    for rule in [*rules, {"metric": "fpr_difference", "threshold": 0.05, "name": "Errors"}]:
        screen.api.post("/monitors", json={"model": name, **rule}).raise_for_status()
    caught_up(screen, name)

    screen.open()
    expect(screen.page.locator(".models > .card", has=screen.link(name))).to_contain_text(
        "7 alerts firing"
    )
    screen.open(f"models/{name}/monitors")
    firing = screen.region("Firing alerts").locator("tbody tr")
    expect(firing).to_have_count(7)
    expect(firing.filter(has_text="0.75")).to_contain_text(
        re.compile(r"10 Jan 2024.*Ratio 0\.333.*20\.0% for F and 60\.0% for M")
    )
    errors = card(screen, "Errors")
    screen.unfold("Edit Errors")
    errors.get_by_label("Figure").select_option("fnr_difference")
    errors.get_by_label("From now on").check()
    screen.button("Save changes").click()
    screen.confirm("Change the rule")
    expect(errors).to_contain_text("False negative gap at most 5 points")
    expect(screen.region("Ended alerts").locator(".badge")).to_contain_text(["Closed"])
    (saved,) = (one for one in listed(screen, "monitors", name) if one["name"])
    assert (saved["metric"], saved["threshold"], saved["start"]) == ("fnr_difference", 0.05, "now")
    screen.button("Restart p-rule at least 0.75, by sex").click()
    screen.confirm("Restart")
    expect(screen.region("Ended alerts").locator("tbody tr")).to_have_count(2)


def test_a_monitor_that_cannot_see_every_group_looks_healthy_nowhere(screen):
    name, page = "partial", screen.page
    rows = mixed(*(decided(900, 0.6, sex=sex) for sex in "FMX"))
    rows["outcome"] = rows["decision"].where(rows["sex"] != "X")
    screen.log(name, rows)
    rule = {"model": name, "metric": "fnr_difference", "name": "Misses"}
    screen.api.post("/monitors", json=rule).raise_for_status()
    caught_up(screen, name)

    screen.open(f"alerts?model={name}")
    expect(screen.region("Monitors that could miss a gap")).to_contain_text("It leaves out 1 of")
    screen.follow(f"{name}: Misses")
    expect(card(screen, "Misses").locator(".badge")).to_have_text(["! Judges only some groups"])
    screen.link("Fairness").click()
    expect(screen.region("Verdict")).to_contain_text(
        re.compile("with reservations.*1 monitor could miss a gap")
    )
    screen.link("Models").click()
    tile = page.locator(".models > .card", has=screen.link(name))
    expect(tile).to_contain_text(re.compile("with reservations.*1 monitor could miss a gap"))


def test_scores_from_300_to_850_get_a_monitor_which_says_when_it_has_stopped(screen):
    name = "ranged"
    rows = pd.DataFrame({"sex": ["F", "M"] * 300, "score": [600, 610, 700, 690] * 150})
    screen.log(name, rows)

    screen.open(f"models/{name}/monitors")
    screen.field("Alert above").fill("20")
    screen.field("Lowest possible score").fill("300")
    screen.button("Add monitor").click()
    expect(screen.page.get_by_role("alert")).to_have_text(
        "Give both ends of the scale, or neither."
    )
    screen.field("Highest possible score").fill("850")
    screen.button("Add monitor").click()
    monitor = card(screen, "Mean score gap at most 20, by sex")
    expect(monitor).to_be_visible()
    caught_up(screen, name)
    screen.log(name, rows.assign(score=9999))
    (alert,) = wait_for(lambda: listed(screen, "alerts", name))
    screen.page.reload()
    expect(monitor.locator(".badge")).to_have_text(["! Cannot do all its work"])
    screen.open(f"alerts/{alert['id']}")
    expect(screen.region("Verdict")).to_contain_text(re.compile("The monitor cannot work.*850"))
