"""Nothing in the snapshots may be removed or changed. `record.py` adds those of a new release."""

import copy
import json

import pytest

from tests.compatibility.surface import (
    breaks,
    command_facts,
    http_facts,
    object_facts,
    openapi_document,
    python_facts,
    snapshot_folders,
)

RELEASES = snapshot_folders()
DOCUMENT = json.loads((RELEASES[0] / "openapi.json").read_text())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_the_http_interface_is_kept(release):
    document = json.loads((release / "openapi.json").read_text())
    assert breaks(http_facts(document), http_facts(openapi_document())) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize(("name", "facts"), [("python", python_facts), ("commands", command_facts)])
def test_the_library_and_the_command_line_are_kept(release, name, facts):
    assert breaks(set((release / f"{name}.txt").read_text().splitlines()), facts()) == []


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        (lambda paths, _: paths.update({"/new": paths["/models/{name}/erasures"]}), False),
        (lambda paths, _: paths.pop("/fairness"), True),
        (lambda paths, _: paths["/fairness"]["get"]["parameters"].pop(), True),
        (lambda paths, _: paths["/fairness"]["get"]["parameters"][1].update(required=True), True),
        (lambda _, types: types["Logged"]["properties"].update(new={"type": "string"}), False),
        (lambda _, types: types["Logged"]["properties"].pop("logged"), True),
        (lambda _, types: types["Logged"]["properties"]["logged"].update(type="string"), True),
        (lambda _, types: types["Logged"]["required"].remove("logged"), True),
        (lambda _, types: types["Erasure"]["required"].remove("scope"), False),
        (lambda _, types: types["Erasure"]["required"].append("reason"), True),
        (lambda _, types: types["Binned"]["required"].append("bins"), True),
        (lambda _, types: types["Erasure"]["properties"]["scope"]["enum"].append("new"), False),
        (lambda _, types: types["Erasure"]["properties"]["scope"]["enum"].pop(), True),
        (
            lambda _, types: types["Erasure"]["properties"]["prediction_ids"].update(maxItems=9),
            True,
        ),
    ],
)
def test_the_check_tells_a_break_of_http_from_an_addition(change, is_break):
    changed = copy.deepcopy(DOCUMENT)
    change(changed["paths"], changed["components"]["schemas"])
    assert bool(breaks(http_facts(DOCUMENT), http_facts(changed))) is is_break


@pytest.mark.parametrize(
    ("function", "is_break"),
    [
        (lambda a, b=1, c=2: None, False),
        (lambda a=0, b=1: None, False),
        (lambda a: None, True),
        (lambda a, b=2: None, True),
        (lambda a, c=2, b=1: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
    ],
)
def test_the_check_tells_a_break_of_a_signature_from_an_addition(function, is_break):
    old, new = (set(object_facts("f", each)) for each in (lambda a, b=1: None, function))
    assert bool(breaks(old, new)) is is_break
