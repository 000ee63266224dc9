"""The manual's examples run, its links resolve, and its reference is complete."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fagtb
from fagtb import Client
from service.app import create_app
from service.platform.settings import Settings

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
# test_recipes.py runs these.
RECIPES = sorted((DOCS / "recipes").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_shell(script):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    run = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def is_broken(target, anchor):
    return not target.exists() or (anchor and anchor not in anchors(target))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
@pytest.mark.slow
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")))
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES + RECIPES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    assert [(p, a) for p, a in links if is_broken(page.parent / p if p else page, a)] == []


def test_the_pages_that_other_files_name_exist():
    files = [ROOT / name for name in ("Dockerfile", "Makefile", "docker-compose.yml")]
    for folder in ("benchmarks", "deploy", "fagtb", "service", "tests"):
        for kind in ("py", "js", "html", "yml"):
            files += (ROOT / folder).rglob(f"*.{kind}")
    named = {
        reference
        for file in files
        for reference in re.findall(r"(?<![\w/])(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text())
    }
    assert named
    assert [(path, anchor) for path, anchor in named if is_broken(ROOT / path, anchor)] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    pages = [page.relative_to(DOCS) for page in PAGES[1:] + RECIPES if page != index]
    assert [page for page in pages if f"({page})" not in index.read_text()] == []


def test_every_public_name_is_documented():
    page = (DOCS / "python.md").read_text()
    assert [name for name in fagtb.__all__ if f"`{name}`" not in page] == []
    page = (DOCS / "client.md").read_text()
    methods = [name for name in vars(Client) if not name.startswith("_")]
    assert [name for name in methods if f"`{name}(" not in page] == []


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `FAGTB_(\w+)`", (DOCS / "settings.md").read_text(), re.M))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_route_that_the_manual_names_exists():
    """The service's own page lists them all."""

    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    routes = create_app(Settings()).openapi()["paths"]
    served = {(method.upper(), shape(path)) for path in routes for method in routes[path]}
    text = "".join(page.read_text() for page in PAGES + RECIPES)
    named = re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[\w/{}-]+)", text)
    assert named
    assert [route for route in named if (route[0], shape(route[1])) not in served] == []
