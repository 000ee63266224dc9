"""The manual's examples run, its links resolve, and its reference is complete."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fagtb import Client
from service.app import create_app
from service.platform.settings import Settings
from tests.real_data import data_file

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = sorted((ROOT / "docs/recipes").glob("*.md"))
# test_recipes.py runs these.
SERVED_PAGES = [ROOT / "docs/client.md", *RECIPES]
OFFLINE_PAGES = [page for page in PAGES if page not in SERVED_PAGES]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [p for p in OFFLINE_PAGES if blocks(p, "python")],
    ids=lambda p: p.name,
)
@pytest.mark.slow
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")))
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path):
    (tmp_path / "adult.csv").symlink_to(data_file("adult.csv"))
    script = "\n".join(blocks(ROOT / "docs/tutorial.md", "bash"))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-ec", script]
    run = subprocess.run(
        command, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "Female" in (tmp_path / "audit.html").read_text()


@pytest.mark.parametrize("page", PAGES + RECIPES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_clients_page_lists_every_recipe_and_method():
    page = SERVED_PAGES[0].read_text()
    assert [recipe.name for recipe in RECIPES if f"(recipes/{recipe.name})" not in page] == []
    methods = [name for name in vars(Client) if not name.startswith("_")]
    assert [name for name in methods if f"`{name}(" not in page] == []


def test_every_setting_is_documented():
    documented = set(
        re.findall(r"^\| `FAGTB_(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)
    )
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_route_is_documented():
    reference = re.sub(r"\{\w+\}", "{}", (ROOT / "docs/http.md").read_text())
    paths = [re.sub(r"\{\w+\}", "{}", path) for path in create_app(Settings()).openapi()["paths"]]
    assert [path for path in paths if f"{path}`" not in reference and path[:3] != "/v2"] == []
