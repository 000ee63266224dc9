"""The `.fagtb` file: a zip of JSON, NumPy arrays and an ONNX graph, with no pickle in it."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Any, Literal, NotRequired

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from fagtb.errors import InputError, LimitError, show
from fagtb.files import replacing
from fagtb.model.card import Card, History, features_of, task_of
from fagtb.model.features import Feature, FeatureJson
from fagtb.model.frames import Layout
from fagtb.model.task import Regression, Task
from fagtb.model.terms import TERMS, TermsKind, kind_of
from fagtb.model.terms import Terms as Terms

FORMAT, FORMAT_VERSION = "fagtb-model", 2
MAX_UNPACKED_BYTES = 2**31

FilePath = str | os.PathLike[str]

_DOCUMENT, _CARD, _GRAPH = "model.json", "card.json", "model.onnx"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError),
    *(LookupError, RuntimeError, TypeError, ValueError),
)


class EstimatorState(TypedDict):
    """What an estimator needs, beyond the model itself, to come back as it was."""

    params: dict[str, Any]
    classes_dtype: NotRequired[str]
    history: History
    goal_status: NotRequired[Literal["confirmed", "met", "near", "missed", "trivial"] | None]


@dataclass(frozen=True, eq=False)
class SavedModel:
    """`reference` is each feature's mean contribution among those whom reasons compare a row with.

    A file from an earlier release may lack the `graph`, which can be exported from its trees.
    """

    features: tuple[Feature, ...]
    task: Task
    terms: Terms
    reference: NDArray[np.float64]
    graph: bytes | None
    card: Card | None
    read_as: dict[str, Any] | None = None
    layout: Layout | None = None
    estimator: EstimatorState | None = None


@dataclass(frozen=True, eq=False)
class EvaluatedModel(SavedModel):
    """A model as training hands it over: with its graph and its card."""

    graph: bytes
    card: Card

    @classmethod
    def of(cls, card: Card, terms: Terms, graph: bytes) -> "EvaluatedModel":
        features, means = features_of(card), card["explanation_reference"]["mean_contributions"]
        reference = np.array([means.get(feature.name, 0.0) for feature in features])
        return cls(features, task_of(card), terms, reference, graph, card, card.get("read_as"))


class _Document(BaseModel):
    features: list[FeatureJson]
    task: Task
    terms: TermsKind
    reference: list[float]
    read_as: dict[str, Any] | None = None
    layout: Layout | None = None
    estimator: EstimatorState | None = None


def write_model(path: FilePath, model: SavedModel) -> None:
    """A failure leaves an earlier file whole."""
    with replacing(path) as file:
        file.write(pack_model(model))


def pack_model(model: SavedModel) -> bytes:
    """Equal models give equal files."""
    document = _Document(
        features=[feature.to_json() for feature in model.features],
        task=model.task,
        terms=kind_of(model.terms),
        reference=model.reference.tolist(),
        read_as=model.read_as,
        layout=model.layout,
        estimator=model.estimator,
    )
    heading = {"format": FORMAT, "format_version": FORMAT_VERSION}
    members = {
        _DOCUMENT: json.dumps(heading | document.model_dump()).encode(),
        _CARD: json.dumps(model.card, allow_nan=False, indent=1).encode() if model.card else None,
        _GRAPH: model.graph,
    }
    for name, array in model.terms.to_arrays().items():
        np.save(buffer := BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in members.items():
            if content is not None:
                # A ZipInfo has a fixed date.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def read_model(path: FilePath) -> SavedModel:
    """Read a model file of any release."""
    with open(path, "rb") as file, reporting_damage(path):
        members = _unzip(file)
        if "format.json" in members:
            model = _read_trained_format_1(members)
        else:
            model = _read_members(members)
        inputs = len(model.features)
        agree = model.terms.fits(inputs) and model.reference.shape == (inputs,)
        if not (agree and (isinstance(model.task, Regression) or 0 <= model.task.threshold <= 1)):
            raise ValueError("its terms, features and threshold do not agree")
        return model


@contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause: object = f"it lacks {error}" if isinstance(error, KeyError) else error
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        name = show(Path(path).name, 200)
        raise InputError(f"{name} is damaged or is not a saved model: {cause}") from error


def pack_terms(model: SavedModel) -> bytes:
    """All that explaining needs, as the service stores it beside a version's graph."""
    header = {
        "terms": kind_of(model.terms),
        "features": [feature.to_json() for feature in model.features],
        "reference": model.reference.tolist(),
    }
    arrays: dict[str, Any] = model.terms.to_arrays()
    encoded = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    np.savez_compressed(buffer := BytesIO(), header=encoded, **arrays)
    return buffer.getvalue()


def unpack_terms(packed: bytes) -> tuple[Terms, NDArray[np.float64]]:
    """The terms and the reference that `pack_terms` wrote."""
    with reporting_damage("explainer.npz"):
        arrays = _arrays(_unzip(BytesIO(packed)))
        header = json.loads(arrays["header"].tobytes())
        kind: TermsKind = header.get("terms") or ("trees" if header["trees"] else "linear")
        return TERMS[kind].from_arrays(arrays), np.array(header["reference"], dtype=np.float64)


def _unzip(file: IO[bytes]) -> dict[str, bytes]:
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise LimitError(f"the model unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        return {entry.filename: archive.read(entry) for entry in archive.infolist()}


def _arrays(members: Mapping[str, bytes]) -> dict[str, NDArray[Any]]:
    return {
        name.removesuffix(".npy"): np.load(BytesIO(content), allow_pickle=False)
        for name, content in members.items()
        if name.endswith(".npy")
    }


def _read_members(members: Mapping[str, bytes]) -> SavedModel:
    stored = json.loads(members[_DOCUMENT])
    if stored["format"] == "fagtb-classifier":
        _check_version(stored["format_version"], 1)
        stored = _from_classifier_format_1(stored)
    elif stored["format"] == FORMAT:
        _check_version(stored["format_version"], FORMAT_VERSION)
    else:
        raise ValueError(f"its format is not {FORMAT}")
    document = _Document.model_validate(stored)
    return SavedModel(
        tuple(map(Feature.from_json, document.features)),
        document.task,
        TERMS[document.terms].from_arrays(_arrays(members)),
        np.array(document.reference),
        members.get(_GRAPH),
        _read_card(members[_CARD]) if _CARD in members else None,
        document.read_as,
        document.layout,
        document.estimator,
    )


def _from_classifier_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    labels, positive = stored["classes"], stored["positive_index"]
    return {
        "features": stored["features"],
        "task": {
            "negative": labels[1 - positive],
            "positive": labels[positive],
            "threshold": stored["threshold"],
        },
        "terms": "trees",
        # The mean contribution over all training rows.
        "reference": [0.0] * len(stored["features"]),
        "layout": {"columns": stored["columns"], "named": stored["columns_are_named"]},
        "estimator": stored,
    }


def _read_trained_format_1(members: Mapping[str, bytes]) -> SavedModel:
    _check_version(json.loads(members["format.json"])["version"], 1)
    terms, _ = unpack_terms(members["explainer.npz"])
    return EvaluatedModel.of(_read_card(members[_CARD]), terms, members[_GRAPH])


def _read_card(content: bytes) -> Card:
    card: Card = json.loads(content)
    # Only checked: validation would also turn its whole numbers into floats.
    TypeAdapter(Card).validate_python(card)
    return card


def _check_version(found: object, known: int) -> None:
    if found != known:
        raise InputError(
            f"the model has format version {show(found)}, which this release cannot read; "
            "upgrade fagtb"
        )
