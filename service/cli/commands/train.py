"""`fagtb train`: a fair model from a file, with no server."""

import csv
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli.common import (
    BREACH,
    check_output,
    file_argument,
    grouping,
    option,
    progress_bar,
    tell,
)
from service.cli.probability_flags import area_option, probability_entry, probability_option
from service.cli.reading_flags import reading_flags

if TYPE_CHECKING:
    from fagtb.model.archive import EvaluatedModel
    from fagtb.model.card import Card
    from fagtb.tables.options import ReadOptions
    from fagtb.training.spec import TrainingSpec

_DATA, _GOAL, _FIT, _RESULT = "What the file holds", "The goal", "The fit", "The result"
_NUMBERS = "To predict a number (any of these chooses fagtb_regressor)"


class Format(StrEnum):
    table = "table"
    json = "json"


def _columns(text: str, *names: str) -> Any:
    return option(_DATA, "COLUMN", f"{text} Repeatable.", *names)


@reading_flags
def train(
    context: typer.Context,
    file: Annotated[Path, file_argument("FILE", "A table with a row a case.")],
    *,
    label: Annotated[
        str | None, option(_DATA, "COLUMN", "The column to predict: two values, or numbers.")
    ] = None,
    positive_label: Annotated[
        str | None, option(_DATA, "VALUE", "The favourable label, whose rate is compared.")
    ] = None,
    sensitive: Annotated[
        list[str] | None, _columns("A column of groups.", "--sensitive", "--by")
    ] = None,
    like: Annotated[
        Path | None,
        option(_DATA, "FILE", "Take unstated settings, even the three above, from this model."),
    ] = None,
    probability: Annotated[list[str] | None, probability_option(_DATA)] = None,
    area: Annotated[str | None, area_option(_DATA)] = None,
    bins: Annotated[
        list[str] | None,
        option(_DATA, "COLUMN:EDGES", "Group a column of numbers, as in age:25,60. Repeatable."),
    ] = None,
    merge: Annotated[
        list[str] | None,
        option(_DATA, "COLUMN:NAME=VALUES", "Join groups, as in race:other=A,B. Repeatable."),
    ] = None,
    skip_unlabeled: Annotated[
        bool, option(_DATA, "", "Leave out rows that have no label.", "--skip-unlabeled")
    ] = False,
    exclude: Annotated[list[str] | None, _columns("Not an input.")] = None,
    feature: Annotated[list[str] | None, _columns("Use only the inputs so named.")] = None,
    categorical: Annotated[list[str] | None, _columns("Numbers that are codes.")] = None,
    sample_weight: Annotated[str | None, option(_DATA, "COLUMN", "Row weights.")] = None,
    unknown_value: Annotated[
        list[str] | None, option(_DATA, "VALUE", "A group that means unknown. Repeatable.")
    ] = None,
    exposure: Annotated[
        str | None, option(_NUMBERS, "COLUMN", "Such as years insured; scores are for one unit.")
    ] = None,
    lower_is_better: Annotated[
        bool, option(_NUMBERS, "", "A low score is favourable, as a price is.", "--lower-is-better")
    ] = False,
    loss: Annotated[
        str | None, option(_NUMBERS, "NAME", "squared_error (default), poisson, gamma or tweedie.")
    ] = None,
    max_mean_gap: Annotated[
        float | None,
        option(_NUMBERS, "GAP", "Between mean scores, in the label's deviations; 0.05 by default."),
    ] = None,
    max_ks: Annotated[
        float | None, option(_NUMBERS, "GAP", "Or the largest distance between distributions.")
    ] = None,
    constraint: Annotated[
        str | None,
        option(
            _GOAL,
            "NAME",
            "demographic_parity (default), equalized_odds, equal_opportunity or none.",
        ),
    ] = None,
    min_ratio: Annotated[
        float | None,
        option(
            _GOAL, "RATIO", "The p-rule to reach (0.9 by default), or the ratio of mean scores."
        ),
    ] = None,
    max_gap: Annotated[
        float | None, option(_GOAL, "GAP", "The largest gap in error rates; 0.02 by default.")
    ] = None,
    confidence: Annotated[
        float | None, option(_GOAL, "SHARE", "How sure to be that the goal holds on new rows.")
    ] = None,
    algorithm: Annotated[
        str,
        option(
            _FIT,
            "NAME",
            "fagtb, fagtb_regressor, demographic_parity_linear or equal_opportunity_linear.",
        ),
    ] = "fagtb",
    param: Annotated[
        list[str] | None,
        option(_FIT, "NAME=VALUE", "An estimator's parameter, as in threshold=0.3. Repeatable."),
    ] = None,
    seed: Annotated[
        int | None, option(_FIT, "N", "One seed gives one model; 0 by default.")
    ] = None,
    test: Annotated[
        Path | None, option(_FIT, "FILE", "Evaluate on this, instead of on a fifth of the rows.")
    ] = None,
    baseline: Annotated[
        bool, option(_FIT, "", "Also fit a plain model, to show what fairness cost.")
    ] = True,
    compare_with: Annotated[
        Path | None, option(_FIT, "FILE", "Compare with this model, in place of a plain one.")
    ] = None,
    payoff: Annotated[
        list[str] | None,
        option(_RESULT, "KIND=VALUE", "A decision's value, as in false_positive=-5. Repeatable."),
    ] = None,
    output: Annotated[
        Path, option(_RESULT, "FILE", "Where to write the model.", "--output", "-o")
    ] = Path("model.fagtb"),
    onnx: Annotated[Path | None, option(_RESULT, "FILE", "Also write the ONNX graph.")] = None,
    format: Annotated[
        Format, typer.Option(help="json prints the model's card.", rich_help_panel=_RESULT)
    ] = Format.table,
    fail_on_breach: Annotated[
        bool,
        option(_RESULT, "", "Exit with status 1 if clearly short of the goal.", "--fail-on-breach"),
    ] = False,
    unless_missed: Annotated[
        bool,
        option(
            _RESULT,
            "",
            "If the goal's status is missed or trivial, write no model and exit with status 1.",
            "--unless-missed",
        ),
    ] = False,
    read_options: "ReadOptions",
) -> None:
    """Train a fair model on a file, and report on rows that training never saw.

    Example: fagtb train loans.csv --label approved --positive-label yes --sensitive sex
    """
    from fagtb.model.archive import write_model
    from fagtb.model.card import HELD_BACK
    from fagtb.training.goal_wording import breach_summary

    check_output(output, "--output", file, test)
    if onnx:
        check_output(onnx, "--onnx", file, test, output)
    numeric = {"loss": loss, "max_mean_gap": max_mean_gap, "max_ks": max_ks}
    flags = {
        **numeric,
        "min_ratio": min_ratio,
        "max_gap": max_gap,
        "confidence": confidence,
        "random_state": seed,
    }
    params = _params(param or ()) | {name: v for name, v in flags.items() if v is not None}
    if constraint is not None:
        params["constraint"] = None if constraint == "none" else constraint
    source = context.get_parameter_source("algorithm")
    names_algorithm = source is not None and source.name != "DEFAULT"
    if not names_algorithm and (exposure or lower_is_better or set(numeric.values()) != {None}):
        algorithm, names_algorithm = "fagtb_regressor", True
    groups = _grouping(sensitive or [], bins or [], merge or [])
    if estimated := probability_entry(probability or (), area):
        groups.append(estimated.to_json())
    stated = {
        "label": label,
        "positive_label": positive_label,
        "sensitive": groups,
        "exposure": exposure,
        "lower_is_better": lower_is_better,
        "exclude": exclude,
        "features": feature,
        "categorical": categorical,
        "sample_weight": sample_weight,
        "unknown_values": unknown_value,
        "skip_unlabeled": skip_unlabeled,
        "algorithm": algorithm if names_algorithm else None,
        "params": params,
        "payoffs": _params(payoff or (), "--payoff"),
    }
    spec = _spec({name: value for name, value in stated.items() if value}, like)

    model = _train(file, test, spec, read_options, baseline, compare_with)
    evaluation = model.card["evaluation"]
    held_back = unless_missed and evaluation["goal_status"] in HELD_BACK
    if not held_back:
        write_model(output, model)
        if onnx:
            onnx.write_bytes(model.graph)
    if format is Format.json:
        typer.echo(json.dumps(model.card, indent=2))
    else:
        _print_card(model.card)
    for warning in model.card["warnings"]:
        tell(f"Warning: {warning}")
    if held_back:
        tell(f"No model was written, as its goal status is {evaluation['goal_status']}")
        raise typer.Exit(BREACH)
    tell(f"Wrote {output}" + (f" and {onnx}" if onnx else ""))
    is_trivial = evaluation["goal_status"] == "trivial"
    breach = evaluation["goal_summary"] if is_trivial else breach_summary(evaluation, model.card)
    if fail_on_breach and breach:
        tell(f"Breach: {breach}")
        raise typer.Exit(BREACH)


def _evaluated(path: Path, flag: str) -> "EvaluatedModel":
    from fagtb.model.archive import EvaluatedModel, read_model

    saved = read_model(path) if path.is_file() else None
    if saved is None or saved.card is None or saved.graph is None:
        raise typer.BadParameter("it must be a model file with a card", param_hint=flag)
    return EvaluatedModel.of(saved.card, saved.terms, saved.graph)


def _spec(stated: dict[str, Any], like: Path | None) -> "TrainingSpec":
    from fagtb.training.spec import TrainingSpec, settings_like

    if like is not None:
        stated = settings_like(_evaluated(like, "--like").card["settings"], stated)
    others = {
        "label": "",
        "positive_label": ", or --algorithm fagtb_regressor to predict a number",
        "sensitive": ", or --probability",
    }
    if stated.get("algorithm") == "fagtb_regressor":
        del others["positive_label"]
    for name, other in others.items():
        if name not in stated:
            problem = f"it is required, unless --like is given{other}"
            raise typer.BadParameter(problem, param_hint=f"--{name.replace('_', '-')}")
    spec = TrainingSpec.model_validate(stated)
    spec.check_task()
    spec.checked_params()
    return spec


def _grouping(columns: list[str], bins: list[str], merges: list[str]) -> list[Any]:
    from fagtb.values import find_column

    merged: dict[str, dict[str, tuple[str, ...]]] = {column: {} for column in columns}
    for entry in merges:
        group, _, values = entry.partition("=")
        named, _, name = group.rpartition(":")
        column = find_column(named, columns)
        if column is None or not values:
            raise typer.BadParameter(
                f"{entry!r} must be a --by column, a name and values, as in race:other=A,B",
                param_hint="--merge",
            )
        merged[column][name] = (*merged[column].get(name, ()), *next(csv.reader([values])))
    rules = grouping(columns, bins)
    return [replace(rule, merge=tuple(merged[rule.column].items())).to_json() for rule in rules]


def _params(entries: Sequence[str], flag: str = "--param") -> dict[str, Any]:
    params = {}
    for entry in entries:
        name, equals, text = entry.partition("=")
        if not equals:
            raise typer.BadParameter(f"{entry!r} must be NAME=VALUE", param_hint=flag)
        try:
            params[name] = json.loads(text)
        except ValueError:
            params[name] = text
    return params


def _train(
    file: Path,
    test: Path | None,
    spec: "TrainingSpec",
    options: "ReadOptions",
    baseline: bool,
    other: Path | None,
) -> "EvaluatedModel":
    from fagtb.tables.reader import open_table
    from fagtb.training.pipeline import Baseline, train_model

    compared = Baseline(other.name, _evaluated(other, "--compare-with")) if other else None
    with tempfile.TemporaryDirectory() as folder, progress_bar("Training") as progress:
        stored, stored_test = Path(folder, "training"), Path(folder, "test") if test else None
        table = open_table(file, options)
        table.write_parquet(stored)
        warnings = list(table.warnings)
        if test and stored_test:
            test_table = open_table(test, options, trained_with=table.read_as)
            test_table.write_parquet(stored_test)
            warnings += [f"test dataset: {warning}" for warning in test_table.warnings]
        model = train_model(
            stored,
            spec,
            test_path=stored_test,
            read_as=table.read_as,
            progress=progress,
            plain_baseline=baseline,
            baseline=compared,
        )
    model.card["warnings"] += warnings
    return model


def _print_card(card: "Card") -> None:
    from rich.console import Console, Group

    from service.cli.card_tables import card_tables

    Console().print(Group(*card_tables(card)))
