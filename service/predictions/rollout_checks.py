"""What whoever deploys should know first, from the versions' cards and the latest traffic."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from fagtb.errors import show, show_all
from fagtb.model.card import HELD_BACK, Card
from fagtb.values import column_key
from service.log.query.shadows import ShadowRecord, latest_shadow_records
from service.registry.deployments import lacking_inputs
from service.registry.model import Model
from service.registry.schemas import DeploymentState, ShadowCause
from service.registry.versions import StoredModel, get_stored_model

_CAUSES: dict[ShadowCause, str] = {
    "inputs": "lacked an input, or had one that it cannot read",
    "graph": "were in a request on which its graph failed",
    "unavailable": "came while its file could not be loaded",
}


def rollout_warnings(
    connection: Connection, model: Model, wanted: DeploymentState, incumbent: int | None
) -> list[str]:
    """`incumbent` is the version that callers were written for."""
    if wanted.live is None:
        return ["no version is live, so /predict refuses every request that names none"]
    canary, records = wanted.canary, latest_shadow_records(connection, model)
    warnings = []
    if canary and canary.share == 1:
        warnings.append(
            f"the canary's share is 100%, so version {wanted.live} is live but answers nothing"
        )
    old = get_stored_model(connection, model, incumbent or wanted.live)
    for number in filter(None, (wanted.live, canary.version if canary else None, wanted.shadow)):
        new = get_stored_model(connection, model, number)
        findings = (
            *_input_findings(new, old, records.get(number)),
            *_card_findings(new.card, old.card),
        )
        warnings += (f"version {number} {finding}" for finding in findings)
    return warnings


def _input_findings(
    new: StoredModel, old: StoredModel, record: ShadowRecord | None
) -> Iterator[str]:
    """Only what a version took is logged, so a shadow's record is the one proof of the rest."""
    lacking = lacking_inputs(new, old)
    if record and (failed := record.failed.total()):
        causes = "; ".join(f"{rows:,} {_CAUSES[cause]}" for cause, rows in record.failed.items())
        rows = failed + record.scored
        yield f"failed on {failed:,} of its last {rows:,} records as the shadow: {causes}"
    if lacking and (record is None or record.failed["inputs"]):
        yield (
            f"needs {show_all(lacking)}, which callers have not had to send, or sent as another "
            "type; it cannot score a record without them"
        )


def _card_findings(new: Card, old: Card) -> Iterator[str]:
    evaluation = new["evaluation"]
    status = evaluation.get("goal_status")
    if status in HELD_BACK or evaluation["goal_met"] is False:
        verdict = "is trivial" if status == "trivial" else "missed its goal"
        yield f"{verdict}: {evaluation['goal_summary']}"
    if column_key(new["label"]) != column_key(old["label"]):
        yield (
            f"has another label, {show(new['label'])} in place of {show(old['label'])}, and a "
            "model's versions share its outcomes"
        )
    ours, theirs = _groups(new), _groups(old)
    if ours.keys() != theirs.keys():
        yield (
            f"has other groups: it was judged by {show_all(ours.values())}, in place of "
            + show_all(theirs.values())
        )


def _groups(card: Card) -> dict[str, str]:
    def name(entry: str | Mapping[str, Any]) -> str:
        return entry if isinstance(entry, str) else str(entry.get("column") or entry["name"])

    return {column_key(name(entry)): name(entry) for entry in card["sensitive"]}
