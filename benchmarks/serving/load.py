"""Load from wrk, on loopback."""

import json
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
local requests, turn = {}, 0
init = function(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format(nil, nil, nil, body) end
end
request = function()
  turn = turn % #requests + 1
  return requests[turn]
end
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format('\\n{"rate": %f, "p99_ms": %f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True)
class Target:
    url: str
    bodies: list[dict]
    connections: int = 32
    headers: dict[str, str] = field(default_factory=dict)


def run_together(targets: list[Target], seconds: int) -> dict[str, float]:
    """The targets' total rate and worst p99, all loaded at once. Any failed request is fatal."""
    if not shutil.which("wrk"):
        raise SystemExit("wrk is absent: install it to run the serving benchmark")
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(_SCRIPT)
        commands = []
        for number, target in enumerate(targets):
            bodies = Path(folder, f"{number}.jsonl")
            bodies.write_text("\n".join(map(json.dumps, target.bodies)))
            options = ["-t1", f"-c{target.connections}", f"-d{seconds}s", "--timeout=30s"]
            options += [f"-H{name}: {value}" for name, value in target.headers.items()]
            commands.append(["wrk", *options, "-s", script, target.url, "--", bodies])
        runs = [
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands
        ]
        results = [json.loads(run.communicate()[0].splitlines()[-1]) for run in runs]
    for target, result in zip(targets, results, strict=True):
        if result.pop("errors"):
            raise SystemExit(f"requests to {target.url} failed, so the figures would mean nothing")
        if not result["rate"]:
            # wrk leaves out requests that are still waiting when it stops.
            result["p99_ms"] = seconds * 1000
    return {"rate": sum(r["rate"] for r in results), "p99_ms": max(r["p99_ms"] for r in results)}


def compare(scenes: dict[str, list[Target]], seconds: int, rounds: int) -> dict[str, dict]:
    """Each scene's medians. The scenes take turns, so that a slow spell falls on all of them."""
    for targets in scenes.values():
        run_together(targets, 1)
    runs = [
        {name: run_together(targets, seconds) for name, targets in scenes.items()}
        for _ in range(rounds)
    ]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in ("rate", "p99_ms")}
        for name in scenes
    }
