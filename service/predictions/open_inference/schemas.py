from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from service.web.routing import RequestBody

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class _Extensible(RequestBody):
    """The protocol lets a client add members of its own, so they are kept, to be warned of."""

    model_config = ConfigDict(extra="allow")


class InputParameters(_Extensible):
    binary_data_size: int | None = Field(None, ge=0)


class InputTensor(_Extensible):
    name: str
    datatype: Datatype
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2)
    data: list[Any] | None = None
    parameters: InputParameters | None = None


class OutputParameters(_Extensible):
    binary_data: bool | None = None


class RequestedOutput(_Extensible):
    name: Literal["score", "decision", "prediction_id", "version"]
    parameters: OutputParameters | None = None


class RequestParameters(_Extensible):
    binary_data_output: bool = False


class InferenceRequest(_Extensible):
    id: str | None = None
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = Field(None, max_length=4)
    parameters: RequestParameters | None = None


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int] = [-1]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "onnx_onnxv1"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]
