"""skl2onnx converters for our estimators. They compute in float64, whatever the inputs' type."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
    guess_proto_type,
)
from sklearn.base import is_regressor

from fagtb.errors import InputError
from fagtb.export.graph import rounded_to_float32
from fagtb.export.nodes import ML_DOMAIN, Nodes
from fagtb.export.pipeline_inputs import PipelineInputs
from fagtb.export.registration import Kind
from fagtb.export.splits import Splits, ranked_splits
from fagtb.export.wrappers import check_wrappers, is_calibrated, wrappers_of
from fagtb.model.ensemble import Ensemble

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [True, False],
}
_OPTIONS = {
    "trees": _CLASSIFIER_OPTIONS,
    "linear": _CLASSIFIER_OPTIONS | {"raw_scores": [True, False]},
}
# skl2onnx stops at this version, whose tree operator has no sets and answers in float32.
_ML_VERSIONS = {"LabelEncoder": 2, "TreeEnsembleRegressor": 3}

Build = Callable[[Nodes, PipelineInputs, Any], list[str]]


def register(estimator: type, kind: Kind) -> None:
    builds: dict[Kind, Build] = {
        "trees": _trees,
        "regression": _regression,
        "linear": _linear,
        "filter": _filter,
        "design": _design,
    }
    build = builds[kind]
    is_classifier = kind in ("trees", "linear")
    update_registered_converter(
        estimator,
        f"Fagtb{estimator.__name__}",
        _classifier_shapes if is_classifier else _number_shapes,
        # skl2onnx checks a converter's signature, so this cannot be a `partial`.
        lambda scope, operator, container: _convert(build, scope, operator, container),
        options=_OPTIONS.get(kind),
        parser=_parse_classifier if is_classifier else _parse_design if kind == "design" else None,
    )


def _convert(build: Build, scope: Any, operator: Any, container: Any) -> None:
    model = operator.raw_operator
    nodes = Nodes(scope.get_unique_variable_name("fagtb") + "__")
    wrappers = wrappers_of(model, [each.raw_operator for each in scope.operators.values()])
    check_wrappers(model, wrappers, is_float32=isinstance(operator.inputs[0].type, FloatTensorType))
    own = {id(each) for each in (model, *wrappers)}
    kinds = [op.outputs[-1].type for op in scope.operators.values() if id(op.raw_operator) in own]
    if not all(isinstance(k, FloatTensorType | DoubleTensorType | SequenceType) for k in kinds):
        raise InputError("skl2onnx would give the scores the inputs' type; declare these as floats")
    if build is _linear and (
        container.get_options(model).get("raw_scores") or is_calibrated(model, wrappers)
    ):
        build = partial(_linear, raw_scores=True)
    results = build(nodes, PipelineInputs(nodes, operator.inputs, model), model)
    for name, values in nodes.constants.items():
        tensor = numpy_helper.from_array(values)
        # The container copies only a tensor's raw bytes, where strings are not kept.
        content = list(tensor.string_data) if values.dtype == object else tensor
        container.add_initializer(name, tensor.data_type, list(values.shape), content)
    for node in nodes.nodes:
        container.add_node(
            node.op_type,
            list(node.inputs),
            node.output,
            op_domain=node.domain,
            op_version=_ML_VERSIONS.get(node.op_type),
            name=node.output,
            **node.attributes,
        )
    for result, output in zip(results, operator.outputs, strict=True):
        if isinstance(output.type, StringTensorType):
            container.add_node("Identity", result, output.onnx_name)
        else:
            container.add_node("Cast", result, output.onnx_name, to=guess_proto_type(output.type))


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """ZipMap takes only float32, though skl2onnx would hand it float64 for float64 inputs."""
    outputs = _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    if isinstance(outputs[-1].type, SequenceType):
        outputs[-1].type.element_type.value_type = FloatTensorType()
        *_, zip_map = scope.operators.values()
        zip_map.inputs[-1].set_type(FloatTensorType())
    return outputs


def _parse_design(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """The design matrix is float64 even when its first input is text."""
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("design", DoubleTensorType()))
    return operator.outputs


def _number_shapes(operator: Any) -> None:
    model = operator.raw_operator
    width = 1 if is_regressor(model) else len(model.get_feature_names_out())
    output = operator.outputs[0]
    # skl2onnx gives it the first input's type, which would round the results of whole numbers.
    kind = DoubleTensorType if isinstance(output.type, DoubleTensorType) else FloatTensorType
    output.set_type(kind([operator.inputs[0].get_first_dimension(), width]))


def _classifier_shapes(operator: Any) -> None:
    rows, labels = operator.inputs[0].get_first_dimension(), _labels(operator.raw_operator)
    label_type = StringTensorType if labels.dtype == object else Int64TensorType
    operator.outputs[0].set_type(label_type([rows]))
    operator.outputs[1].type.shape = [rows, len(labels)]


def _labels(model: Any) -> Any:
    """The classes as ONNX has them: strings, or else whole numbers."""
    if all(isinstance(label, str) for label in model.classes_):
        return model.classes_.astype(object)
    if any(label != int(label) for label in model.classes_):
        raise InputError("skl2onnx needs labels that are strings or whole numbers")
    return model.classes_.astype(np.int64)


def _label_of(nodes: Nodes, model: Any, index: str) -> str:
    flat = nodes.add("Reshape", index, nodes.constant(np.array([-1], dtype=np.int64)))
    indices = nodes.add("Cast", flat, to=TensorProto.INT64)
    return nodes.add("Gather", nodes.constant(_labels(model)), indices)


def _affine(nodes: Nodes, matrix: str, weights: Any, offsets: Any) -> str:
    return nodes.add(
        "Add", nodes.add("MatMul", matrix, nodes.constant(weights)), nodes.constant(offsets)
    )


def _filter(nodes: Nodes, inputs: PipelineInputs, model: Any) -> list[str]:
    weights = model.alpha * model.coef_
    projection = _affine(nodes, inputs.numbers(model.col_ids_), weights, -model.mean_ @ weights)
    return [nodes.add("Sub", inputs.numbers(model.kept_ids_), projection)]


def _design(nodes: Nodes, inputs: PipelineInputs, model: Any) -> list[str]:
    """Numbers are standardised in one block; a last Gather puts the columns in the terms' order."""
    numbers = [i for i, feature in enumerate(model.features) if feature.type == "number"]
    parts = _standardised(nodes, inputs, model, numbers) if numbers else []
    order, width = [], 2 * len(numbers)
    for position, (feature, term) in enumerate(zip(model.features, model.terms_, strict=True)):
        if feature.type == "number":
            place = numbers.index(position)
            order += [place, len(numbers) + place][: term.width]
            continue
        column = inputs.feature(position, feature)
        slot = nodes.look_up(column, feature.categories, term.slots[:, None])
        is_slot = nodes.add("Equal", slot, nodes.constant(np.arange(term.width)))
        parts.append(nodes.add("Cast", is_slot, to=TensorProto.DOUBLE))
        order += range(width, width + term.width)
        width += term.width
    return [nodes.add("Gather", nodes.add("Concat", *parts, axis=1), nodes.constant(order), axis=1)]


def _standardised(
    nodes: Nodes, inputs: PipelineInputs, model: Any, numbers: list[int]
) -> list[str]:
    """The numbers' standard scores, and their flags for missing values."""
    terms = (model.terms_[position] for position in numbers)
    center, scale, reach = np.array([(t.center, t.scale, t.reach) for t in terms]).T
    matrix = inputs.numbers(numbers)
    offset = nodes.add("Sub", matrix, nodes.constant(center))
    near = nodes.add("Min", nodes.add("Max", offset, nodes.constant(-reach)), nodes.constant(reach))
    standard, is_missing = nodes.add("Div", near, nodes.constant(scale)), nodes.add("IsNaN", matrix)
    return [
        nodes.add("Where", is_missing, nodes.constant(0.0), standard),
        nodes.add("Cast", is_missing, to=TensorProto.DOUBLE),
    ]


def _linear(
    nodes: Nodes, inputs: PipelineInputs, model: Any, raw_scores: bool = False
) -> list[str]:
    """With `raw_scores`, each class's log-odds take the place of its probability."""
    margins = _affine(nodes, inputs.numbers(model.input_col_idx_), model.coef_.T, model.intercept_)
    if len(model.classes_) == 2:
        label = _label_of(nodes, model, nodes.add("Greater", margins, nodes.constant(0.0)))
        both = nodes.add("Mul", margins, nodes.constant([-1.0, 1.0]))
        return [label, both if raw_scores else nodes.sigmoid(both)]
    if model.multi_class != "ovr":
        raise InputError('multi_class="ovo" gives no probabilities to export; use "ovr"')
    label = _label_of(nodes, model, nodes.add("ArgMax", margins, axis=1))
    if raw_scores:
        return [label, margins]
    each = nodes.sigmoid(margins)
    total = nodes.add("MatMul", each, nodes.constant(np.ones((len(model.classes_), 1))))
    return [label, nodes.add("Div", each, total)]


def _raw_scores(nodes: Nodes, inputs: PipelineInputs, model: Any) -> str:
    ensemble, features = model.ensemble_, model.features_
    if not isinstance(ensemble, Ensemble):
        name = type(model.weak_learner).__name__
        raise InputError(f"only trees can be exported, and weak_learner is {name}")
    splits = ranked_splits(ensemble, features)
    assert splits is not None, "no limit was set on its columns"
    if not {feature.name for feature in features} <= set(inputs.names):
        raise InputError("to convert it with skl2onnx, fit the model on a DataFrame or an array")
    columns = [inputs.feature(inputs.names.index(feature.name), feature) for feature in features]
    matrix = splits.matrix(nodes, columns, features)
    if ensemble.float32_inputs:
        matrix = rounded_to_float32(nodes, matrix)
    trees = nodes.add("Cast", _add_trees(nodes, matrix, ensemble, splits), to=TensorProto.DOUBLE)
    return nodes.add("Add", trees, nodes.constant(ensemble.base_score))


def _regression(nodes: Nodes, inputs: PipelineInputs, model: Any) -> list[str]:
    return [nodes.inverse_link(model.task_.link, _raw_scores(nodes, inputs, model))]


def _trees(nodes: Nodes, inputs: PipelineInputs, model: Any) -> list[str]:
    margin = _raw_scores(nodes, inputs, model)
    positive = model.classes_.tolist().index(model.pos_label_)
    is_refused = nodes.add("Less", nodes.sigmoid(margin), nodes.constant(model.threshold_))
    is_second = nodes.add("Not", is_refused) if positive else is_refused
    both = nodes.add("Mul", margin, nodes.constant([-1.0, 1.0] if positive else [1.0, -1.0]))
    return [_label_of(nodes, model, is_second), nodes.sigmoid(both)]


def _add_trees(nodes: Nodes, matrix: str, ensemble: Ensemble, splits: Splits) -> str:
    # A last tree of one leaf worth 0 lets an ensemble with no trees convert too.
    is_leaf = np.append(ensemble.feature < 0, True)
    tree = np.append(ensemble.tree_of_nodes(), len(ensemble.roots))
    root = np.append(ensemble.roots, len(ensemble.feature))[tree]
    within_tree = np.arange(len(tree)) - root

    def of_splits(values: Any, less: Any = 0) -> Any:
        return np.where(is_leaf, 0, np.append(values, 0) - less)

    return nodes.add(
        "TreeEnsembleRegressor",
        matrix,
        domain=ML_DOMAIN,
        n_targets=1,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=within_tree.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=of_splits(splits.column).tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(of_splits(splits.threshold)),
        nodes_truenodeids=of_splits(splits.left, root).tolist(),
        nodes_falsenodeids=of_splits(splits.right, root).tolist(),
        nodes_missing_value_tracks_true=of_splits(ensemble.missing_left).tolist(),
        target_treeids=tree[is_leaf].tolist(),
        target_nodeids=within_tree[is_leaf].tolist(),
        target_ids=[0] * int(is_leaf.sum()),
        target_weights_as_tensor=numpy_helper.from_array(
            np.append(ensemble.leaf_scores(), 0)[is_leaf]
        ),
    )
