"""Whatever the service does for a person can be done on screen."""

import re
from pathlib import Path

from service.app import create_app
from service.dashboard import routes
from service.platform.settings import Settings

STATIC = Path(routes.__file__).with_name("static")

FOR_MACHINES = {
    r"\w+ /v2(/.*)?": "the Open Inference Protocol, for KServe's and Triton's clients",
    r"GET /(healthz|readyz)": "probes, for whatever starts and balances the replicas",
    r"GET /metrics": "Prometheus scrapes it",
}

_IMPORT = re.compile(r'^(?:import|export) [^;]*?from "(\.[^"]+)";', re.MULTILINE)
_COMMENT = re.compile(r"/\*\*.*?\*/|^ *//[^\n]*", re.MULTILINE | re.DOTALL)
_CALL = re.compile(
    r"\b(?:api\s*\.(get|list|download|post|put|patch|delete)|usePaged)"
    r'\(\s*(?:"([^"]+)"|path`([^`]+)`)'
)


def loaded_scripts(entry):
    """The code of `entry` and of all that it imports, without comments."""
    found, waiting = {}, [entry]
    while waiting:
        if (path := waiting.pop().resolve()) not in found:
            found[path] = _COMMENT.sub("", path.read_text())
            waiting += [path.parent / name for name in _IMPORT.findall(found[path])]
    return found


def shape(method, route):
    return f"{method.upper()} {re.sub(r'[$]?{[^}]*}', '*', route)}"


def calls_from(entry):
    """Only a route that is written out in its call counts."""
    return {
        shape("get" if verb in ("", "list", "download") else verb, f"/{plain or template}")
        for code in loaded_scripts(entry).values()
        for verb, plain, template in _CALL.findall(code)
    }


def test_each_route_is_on_screen_or_for_machines(tmp_path):
    paths = create_app(Settings(data_dir=tmp_path)).openapi()["paths"]
    served = {shape(method, route) for route in paths for method in paths[route]}
    called = calls_from(STATIC / "app.js") - {"GET /openapi.json"}
    assert called - served == set(), "the dashboard calls routes that do not exist"

    left = served - called
    for pattern in FOR_MACHINES:
        excused = {route for route in left if re.fullmatch(pattern, route)}
        assert excused, f"{pattern} needs no excuse"
        left -= excused
    assert sorted(left) == []


def test_no_script_is_left_unused():
    own = {path.resolve() for path in STATIC.rglob("*.js") if path.parent.name != "vendor"}
    unused = own - loaded_scripts(STATIC / "app.js").keys()
    assert [path.name for path in unused] == ["types.js"]


def test_a_route_that_is_only_mentioned_does_not_count(tmp_path):
    (tmp_path / "unused.js").write_text('api.get("jobs");')
    (tmp_path / "page.js").write_text(
        '// api.get("keys");\nconst link = path`#/alerts`;\napi\n  .patch(path`alerts/${one.id}`);'
    )
    (tmp_path / "app.js").write_text('import {\n  Page,\n} from "./page.js";\nusePaged("events");')
    assert calls_from(tmp_path / "app.js") == {"PATCH /alerts/*", "GET /events"}
