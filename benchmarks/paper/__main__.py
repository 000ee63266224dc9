"""Run whatever is not cached, then write docs/paper.md and its figures."""

import argparse
import sys
from collections.abc import Sequence

from joblib import Parallel, delayed

from benchmarks import protocol
from benchmarks.paper import figures, page
from benchmarks.paper.cache import ROOT, Task
from benchmarks.paper.catalog import METHODS
from benchmarks.paper.experiments import all_tasks, slug
from benchmarks.paper.results import IncompleteError, collect

DOCS = ROOT / "docs"


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes (default 1)")
    parser.add_argument(
        "--only",
        action="append",
        type=slug,
        choices=[*map(slug, METHODS), "figures"],
        metavar="METHOD",
        help="run only this, and keep the others' last results: %(choices)s",
    )
    parser.add_argument(
        "--splits",
        type=int,
        choices=range(1, len(protocol.SEEDS) + 1),
        default=len(protocol.SEEDS),
        metavar="N",
        help="run only the first N splits (default %(default)s)",
    )
    options = parser.parse_args(arguments)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def run(task: Task) -> str:
    task.run()
    return f"{task.folder} {task.path.stem}"


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    chosen = [
        task
        for task in all_tasks(protocol.SEEDS[: options.splits])
        if not options.only or task.folder in options.only
    ]
    pending = [task for task in chosen if not task.is_current()]
    say(f"{len(pending)} to run, {len(chosen) - len(pending)} cached")
    parallel = Parallel(options.jobs, return_as="generator_unordered", batch_size=1)
    for done, name in enumerate(parallel(delayed(run)(task) for task in pending), 1):
        say(f"[{done}/{len(pending)}] {name}")

    try:
        results = collect()
    except IncompleteError as error:
        say(f"The page is not written, because {error} has not been run yet.")
        return
    figures.draw_all(results, DOCS / "figures")
    (DOCS / "paper.md").write_text(page.render(results), encoding="utf-8")
    say(f"Wrote {DOCS / 'paper.md'}")
    stale = [t.folder for t in all_tasks(protocol.SEEDS) if t.stored() and not t.is_current()]
    if stale:
        say(f"{len(stale)} of its results are out of date, in: {', '.join(sorted(set(stale)))}")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes from here.")
        sys.exit(130)
