"""Other people's libraries, which the dashboard ships."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
VENDOR = ROOT / "service/dashboard/static/vendor"
HEADINGS = re.findall(
    r"^===== (\S+) ([\d.]+) \((.+)\) =====$", (VENDOR / "LICENSES.txt").read_text(), re.MULTILINE
)


def test_each_library_comes_with_its_licence():
    licensed = {name for *_, files in HEADINGS for name in files.split(", ")}
    assert licensed == {path.name for path in VENDOR.glob("*.js")}


def test_scripts_are_checked_against_the_types_of_the_versions_that_ship():
    shipped = {name: version for name, version, _ in HEADINGS}
    checked = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    assert (checked["preact"], checked["htm"]) == (shipped["preact"], shipped["htm"])
