"""The API's page, which the service serves by itself."""

import json
import os
import subprocess

from playwright.sync_api import expect

from tests.support.screen import KEY


def test_every_route_is_described_and_an_example_runs_as_it_is_shown(screen):
    page = screen.page
    paths = screen.api.get("/openapi.json").json()["paths"]
    names = [
        operation["operationId"] for methods in paths.values() for operation in methods.values()
    ]
    page.goto(f"{screen.url}/docs#/?" + "&".join(f"open={name}" for name in names))
    expect(page.locator("pre")).to_have_count(len(names))

    page.goto(f"{screen.url}/docs#/")
    screen.field("Find a route").fill("post keys")
    page.get_by_text("Create key").click()
    expect(screen.main).to_contain_text("Scope: admin.")
    expect(screen.region("POST /keys: Answer")).to_contain_text("shown only now")
    command = screen.field("example of POST /keys").inner_text()
    environment = {"PATH": os.environ["PATH"], "KEY": KEY}
    ran = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    assert json.loads(ran.stdout)["scopes"] == ["predict"]

    screen.field("Find a route").fill("jobs")
    page.get_by_text("Submit training").click()
    page.get_by_text("Fields of").first.click()
    screen.look("reference")
    screen.follow("Dashboard")
    expect(screen.field("API key")).to_be_visible()
