"""What training hands over, and its file."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from os import PathLike
from typing import Any

from fagtb.errors import InputError, LimitError, show
from fagtb.tables.encoding import Feature

FORMAT = "fagtb-trained-model"
FORMAT_VERSION = 1
MAX_BYTES = 2**31


@dataclass(frozen=True)
class TrainedModel:
    """A parity-checked ONNX graph, its explainer, and a card that describes and evaluates it."""

    graph: bytes
    explainer: bytes
    card: dict[str, Any]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(Feature.from_json(entry) for entry in self.card["input_schema"])

    def save(self, path: str | PathLike[str]) -> None:
        members = {
            "format.json": json.dumps({"format": FORMAT, "version": FORMAT_VERSION}).encode(),
            "card.json": json.dumps(self.card, allow_nan=False, indent=1).encode(),
            "model.onnx": self.graph,
            "explainer.npz": self.explainer,
        }
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                # A ZipInfo has a fixed date, so one model always gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "TrainedModel":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise LimitError(f"{show(str(path), 200)} unpacks to over {MAX_BYTES} bytes")
                version = json.loads(archive.read("format.json"))["version"]
                if version != FORMAT_VERSION:
                    raise InputError(
                        f"{show(str(path), 200)} has format version {show(version)}, and this "
                        f"release reads version {FORMAT_VERSION}"
                    )
                card = json.loads(archive.read("card.json"))
                return cls(archive.read("model.onnx"), archive.read("explainer.npz"), card)
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, json.JSONDecodeError):
            raise InputError(
                f"{show(str(path), 200)} is not a model written by `fagtb train`, or is damaged"
            ) from None
