"""The record of alternatives: a comparison or a frontier as one page that stands alone."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from fagtb.figures import Fields
from fagtb.metrics.counts import group_name
from fagtb.metrics.wording import amounts
from fagtb.training.goal_wording import MEASURES, TITLES, goal_text
from fagtb.training.spec import TrainingSpec
from fagtb.values import value_text
from fagtb.version import __version__
from service.datasets.schemas import Dataset
from service.jobs.store import Json
from service.platform import clock
from service.platform.context import Platform
from service.platform.exceptions import Conflict, NotFound
from service.registry.versions import get_version

_FROM_CARD = ("version", "algorithm", "goal", "threshold", "training_rows", "data_hash")
_JUDGED = ("evaluation", "changes", "fairness_cost", "warnings")
_TICKS = 4


def describe_dataset(dataset: Dataset, role: str) -> Json:
    return {"role": role, **dataset.model_dump(include={"name", "rows", "sha256"})}


def describe_version(card: Fields) -> Json:
    """What the record says of how a version was made."""
    spec = TrainingSpec(**card["settings"])
    params = spec.trainer.carried_over(spec.estimator_params, {})
    return {name: card[name] for name in _FROM_CARD} | {
        "constrained": spec.constrained and (card["algorithm"] != "imported" or bool(card["goal"])),
        "inputs": [feature["name"] for feature in card["input_schema"]],
        "params": {name: value for name, value in params.items() if name != "n_jobs"},
    }


def record_page(platform: Platform, job: Any) -> str:
    if job.kind == "comparison":
        settings, judged = job.plan["spec"], job.outcome["comparison"]
        entries = [a | b for a, b in zip(job.plan["described"], judged, strict=True)]
    else:
        settings, entries = job.plan["specs"][job.plan["own"]], _frontier_entries(platform, job)
    # These are about the data, and so about every candidate.
    notes = job.warnings if job.kind == "comparison" else job.plan["warnings"]
    inputs = list(dict.fromkeys(name for entry in entries for name in entry["inputs"]))
    for entry in entries:
        own = set(entry["inputs"])
        entry["without"] = [name for name in inputs if name not in own]
        entry["warnings"] = [text for text in entry["warnings"] if text not in notes]
        evaluation = entry["evaluation"]
        entry["figures"] = evaluation["metrics"] | evaluation.get("goal_figures", {})
    goals = [entry["goal"]["metric"] for entry in entries if entry["goal"]]
    if is_regression := entries[0]["threshold"] is None:
        metrics = list(entries[0]["evaluation"]["goal_figures"])
        drawn = (goals or metrics)[0], "deviance_explained"
    else:
        metrics = [
            "p_rule",
            *(("fpr_difference", "fnr_difference") if {*goals} - {"p_rule"} else ()),
        ]
        drawn = "fnr_difference" if goals and "p_rule" not in goals else "p_rule", "auc"
    return _template().render(
        job=job,
        finished=clock.rfc3339(job.finished_at)[:10],
        settings=settings,
        entries=entries,
        inputs=inputs,
        notes=notes,
        metrics=metrics,
        regression=is_regression,
        chart=_chart(entries, *drawn),
    )


def _frontier_entries(platform: Platform, job: Any) -> list[Json]:
    if "datasets" not in job.plan:
        raise Conflict(
            "this frontier is older than the record; run a comparison job on its versions",
            kind="no-result",
        )
    numbers = (candidate["version"] for candidate in job.outcome["candidates"])
    cards = [get_version(platform, job.model, number).model_dump() for number in numbers]
    if any(card["job"] != job.id for card in cards):
        raise NotFound("this job's versions have been deleted")
    return [describe_version(card) | {name: card[name] for name in _JUDGED} for card in cards]


def _chart(entries: Sequence[Json], metric: str, measure: str) -> Json | None:
    """Performance against the goals' metric, with intervals, in percent of the plot's sides."""
    figures = {
        entry["version"]: (entry["figures"][metric], entry["evaluation"]["performance"][measure])
        for entry in entries
    }
    drawn = {n: pair for n, pair in figures.items() if all(f["value"] is not None for f in pair)}
    if not drawn:
        return None
    chart: Json = {"metric": metric, "measure": measure, "points": {number: {} for number in drawn}}
    for side, axis in enumerate("xy"):
        least = min(pair[side]["low"] for pair in drawn.values())
        span = max(pair[side]["high"] for pair in drawn.values()) - least or 1.0
        chart[axis] = [(100 * n / _TICKS, least + span * n / _TICKS) for n in range(_TICKS + 1)]
        for number, pair in drawn.items():
            ends = (pair[side][end] for end in ("low", "value", "high"))
            chart["points"][number][axis] = [round(100 * (end - least) / span, 2) for end in ends]
    return chart


@cache
def _template() -> Template:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("service.jobs"), PackageLoader("fagtb.audit")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(group_name=group_name, value_text=value_text, release=__version__)
    environment.globals.update(titles=TITLES | MEASURES, goal_text=goal_text, amounts=amounts)
    return environment.get_template("record.html")
