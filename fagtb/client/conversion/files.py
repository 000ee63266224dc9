"""The file that `push` sends, and the proof that it scores as the caller's model does."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fagtb.client.connection import Json
from fagtb.client.conversion.pipelines import layers, pipeline_graph
from fagtb.client.conversion.predictors import is_from
from fagtb.client.errors import warn
from fagtb.client.frames import to_arrow, to_parquet
from fagtb.errors import InputError, show, show_all, unknown_column
from fagtb.importing.columns import column_named
from fagtb.importing.options import DEFAULT_THRESHOLD, ImportOptions
from fagtb.importing.reading import read_foreign
from fagtb.model.encoder import Encoder, UnseenValues
from fagtb.scoring.scorer import Scorer
from fagtb.tables.reader import open_table
from fagtb.values import Labels, clean_text, find_column

TOLERANCE = 1e-5
_CHECKED_ROWS = 20_000
# More than a sum's rounding, and less than any real difference between scores.
_TIE = 1e-9
_OPTIONS = frozenset(ImportOptions.model_fields)


class _Source(NamedTuple):
    """A model's file, and the model's own view of the rows."""

    path: Path
    classes: list[Any]
    given: Any
    fields: Json


def convert(model: Any, rows: pd.DataFrame, fields: Json, folder: Path) -> tuple[Path, Json]:
    """The model's file, and the job's fields with all that the file leaves unsaid."""
    _check_kind(model, fields)
    rows = rows.iloc[:: -(-len(rows) // _CHECKED_ROWS) or 1]
    if is_from(model, "lightgbm"):
        source = _lightgbm(model, rows, fields, folder)
    elif is_from(model, "fagtb") and hasattr(model, "save"):
        model.save(path := folder / "model.fagtb")
        source = _Source(path, _classes(model), rows, fields)
    else:
        source = _scikit_learn(model, rows, fields, folder)

    options = ImportOptions(**{k: v for k, v in source.fields.items() if k in _OPTIONS})
    labels = Labels(fields["positive_label"], ["other"]) if "positive_label" in fields else None
    fields, place = source.fields, 0
    if labels is not None:
        place = options.positive_place(source.classes, labels)
        if is_from(model, "lightgbm") and source.classes != [0, 1]:
            # The text model has forgotten the classes' names.
            fields = fields | {"positive_class": place}
            options = options.model_copy(update={"positive_class": place})

    expected = _own_scores(model, source.given, place if labels else None)
    (sent := folder / "rows.parquet").write_bytes(to_parquet(to_arrow(rows)))
    served = open_table(sent).to_pandas()
    scorer = Scorer.of(read_foreign(source.path, options, served, labels).model)
    scores = scorer.score_table(served, UnseenValues())["score"]
    given, example = _respelt(source.given, scorer.encoder, served)
    if example:
        own, expected = expected, _own_scores(model, given, place if labels else None)
        if moved := int((own != expected).sum()):
            warn(
                [
                    f"the service reads {example}, which your model does not; so {moved:,} of "
                    f"{len(own):,} rows get the score of the spelling that it was trained on"
                ]
            )
    _compare(scores, expected, rows.index)
    is_chosen = {"threshold", "selection_rate"} & fields.keys() or source.path.suffix == ".fagtb"
    if labels is not None and hasattr(model, "classes_") and not is_chosen:
        selected = np.asarray(model.predict(given)) == source.classes[place]
        fields = fields | {"threshold": _threshold(model, scores, selected)}
    return source.path, fields


def _check_kind(model: Any, fields: Json) -> None:
    name = type(model).__name__
    if is_from(model, "lightgbm") and name == "Booster":
        return
    if not (isinstance(model, BaseEstimator) and hasattr(model, "predict")):
        raise InputError(
            "model: expected a file's path, a scikit-learn estimator or pipeline, or a LightGBM "
            f"or fagtb model, got {name}; export any other model to ONNX, and push that"
        )
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"the {name} is not fitted") from None
    if not is_classifier(model):
        if "positive_label" in fields:
            raise InputError(f"the {name} is a regressor, so leave positive_label out")
    elif len(model.classes_) != 2:
        raise InputError(f"the model must have two classes, and has {show_all(model.classes_)}")
    elif not hasattr(model, "predict_proba"):
        raise InputError(f"the {name} has no predict_proba; calibrate it, so that it has scores")
    elif "positive_label" not in fields:
        raise InputError(f"positive_label is needed; the classes are {show_all(model.classes_)}")


def _classes(model: Any) -> list[Any]:
    return list(np.asarray(getattr(model, "classes_", [0, 1])).tolist())


def _scikit_learn(model: Any, rows: pd.DataFrame, fields: Json, folder: Path) -> _Source:
    names = getattr(model, "feature_names_in_", None)
    width = getattr(model, "n_features_in_", None)
    inputs = _inputs(rows, None if names is None else list(names), width, fields, find_column)
    given = inputs.to_numpy() if names is None else inputs.set_axis(names, axis=1)
    # First, so that rows which the model itself refuses are not blamed on the conversion.
    _own_scores(model, given[:100], 0 if hasattr(model, "classes_") else None)
    (path := folder / "model.onnx").write_bytes(pipeline_graph(model, inputs, given))
    return _Source(path, _classes(model), given, {k: fields[k] for k in fields if k != "features"})


def _lightgbm(model: Any, rows: pd.DataFrame, fields: Json, folder: Path) -> _Source:
    booster = getattr(model, "booster_", model)
    names = booster.feature_name()
    known = None if names[0] == "Column_0" else names
    given = _inputs(rows, known, len(names), fields, lambda name, _: column_named(name, rows))
    texts = given.select_dtypes(["object", "str"]).columns
    given = given.astype(dict.fromkeys(texts, "category"))
    (path := folder / "model.txt").write_text(booster.model_to_string(), "utf-8")
    return _Source(path, _classes(model), given, fields | {"features": list(given.columns)})


def _inputs(
    rows: pd.DataFrame,
    names: list[str] | None,
    width: int | None,
    fields: Json,
    find: Callable[[str, Any], str | None],
) -> pd.DataFrame:
    """The model's columns in its own order: by its names, or else as `features` lists them."""
    own = [find(name, rows.columns) for name in names or ()]
    listed = list(fields.get("features", ()))
    if own and None not in own and set(listed) in (set(), set(own)):
        return rows[own]
    if names and not listed:
        raise unknown_column(names[own.index(None)], rows.columns, "the model's input")
    if not listed or len(listed) != (width or len(listed)):
        raise InputError(f"set features to the model's {width} columns, in the order of the fit")
    found = [find_column(name, rows.columns) for name in listed]
    if None in found:
        raise unknown_column(listed[found.index(None)], rows.columns, "features: column")
    return rows[found]


def _own_scores(model: Any, given: Any, place: int | None) -> NDArray[np.float64]:
    """The probability of the class at `place`, or with None a regressor's prediction."""
    try:
        with warnings.catch_warnings(action="ignore"):
            score = getattr(model, "predict_proba", model.predict)
            scores = np.asarray(score(given), np.float64).reshape(len(given), -1)
    except Exception as error:  # the caller's own code
        raise InputError(
            f"the model itself cannot score the rows ({str(error).strip()[:300]}); if they differ "
            "from those of its fit only in their types, pass some of those as `sample`"
        ) from error
    # A Booster gives only the second class's.
    return scores[:, -1] if place in (None, 1) else 1 - scores[:, -1]


def _respelt(given: Any, encoder: Encoder, served: pd.DataFrame) -> tuple[Any, str | None]:
    """The rows with each category as the service matches it, and an example of a change.

    Another letter case is a new category to the caller's model, but no fault of the conversion.
    """
    example = None
    for feature, read in zip(encoder.features, encoder.columns(served), strict=True):
        if feature.type == "number" or feature.name not in getattr(given, "columns", ()):
            continue
        column, known = given[feature.name], set(feature.categories)
        changes = {
            value: match
            for value, match in set(zip(column, read, strict=True))
            if isinstance(value, str) and match in known and match != clean_text(value)
        }
        if changes:
            kind = "category" if column.dtype == "category" else column.dtype
            column = column.astype(object).replace(changes).astype(kind)
            given = given.assign(**{feature.name: column})
            example = "{} as {}".format(*map(show, min(changes.items())))
    return given, example


def _compare(scores: NDArray[np.float64], expected: NDArray[np.float64], index: Any) -> None:
    """Beyond 1, the tolerance is relative: float32 has only seven digits."""
    scale = np.maximum(np.abs(expected), max(1.0, np.abs(expected).mean()))
    errors = np.nan_to_num(np.abs(scores - expected) / scale, nan=np.inf)
    if wrong := int((errors > TOLERANCE).sum()):
        worst = int(errors.argmax())
        raise InputError(
            f"once converted, the model gives other scores on {wrong:,} of {len(scores):,} rows, "
            f"so nothing was registered. At index {show(index[worst])} it gives "
            f"{scores[worst]:.7g} in place of {expected[worst]:.7g}. You can keep serving it "
            "where it is, and monitor it with `declare` and `log`"
        )


def _threshold(model: Any, scores: NDArray[np.float64], selected: NDArray[np.bool_]) -> float:
    """The cut-off that gives the model's own decisions, whichever class it was stated for, and
    whichever way it breaks a tie, as a forest's votes often are."""
    names = ("best_threshold_", "threshold_", "threshold")
    stated = (getattr(layer, name, None) for layer in layers(model) for name in names)
    own = next((float(t) for t in stated if isinstance(t, float | np.floating)), DEFAULT_THRESHOLD)
    cut_offs = [side + tie for side in (own, 1 - own) for tie in (0, _TIE, -_TIE)]
    misses = {t: int(((scores >= t) != selected).sum()) for t in cut_offs if 0 < t < 1}
    best = min(misses, key=misses.__getitem__, default=DEFAULT_THRESHOLD)
    if differing := int(((scores >= best) != selected).sum()):
        warn(
            [
                f"at the cut-off {best:.6g}, {differing:,} of {len(scores):,} decisions differ "
                "from the model's own `predict`; set threshold or selection_rate to choose another"
            ]
        )
    return best
