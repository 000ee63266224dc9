import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from fagtb import InputError
from fagtb.export.graph import ensemble_to_onnx
from fagtb.export.runtime import OnnxScorer, UnseenCategories, table_columns
from fagtb.tables.encoding import Feature
from tests.support.trees import ensemble_of

FEATURES = (
    Feature("amount", "number"),
    Feature("code", "category", ("01", "7")),
    Feature("flag", "category", ("false", "true")),
)


@pytest.mark.parametrize(
    ("codes", "flags"),
    [
        (pa.array([7, None, 8]), pa.array([True, None, False])),
        (pa.array([7.0, np.nan, 8.0]), pa.array(["TRUE", "", "False"])),
        (pa.array(["7.0", None, "8"]).dictionary_encode(), pa.array(["true", None, "false"])),
    ],
)
def test_columns_are_read_as_in_training_whatever_their_type(codes, flags):
    table = pa.table({"FLAG": flags, "code": codes, "amount": [2**53 + 1, None, 0], "x": [1, 2, 3]})
    for given in (table, table.to_batches()[0]):
        amount, code, flag = table_columns(given, FEATURES)
        np.testing.assert_array_equal(amount, [2.0**53, np.nan, 0])
        assert code.tolist() == ["7", "", "8"]
        assert flag.tolist() == ["true", "", "false"]


def test_an_absent_feature_and_text_for_a_number_are_named():
    with pytest.raises(InputError, match="lacks the feature 'code'"):
        table_columns(pa.table({"amount": [1]}), FEATURES)
    with pytest.raises(InputError, match=r"'amount' needs numbers.*lots"):
        table_columns(pa.table({"amount": ["lots"]}), FEATURES)


def test_no_rows_give_no_scores():
    table = pa.table({"amount": [1.0], "code": ["7"], "flag": [True]}).slice(0, 0)
    scorer = OnnxScorer(ensemble_to_onnx(ensemble_of([]), FEATURES).SerializeToString(), FEATURES)
    assert scorer.scores(table_columns(table, FEATURES)).shape == (0,)


def test_unseen_categories_are_collected_over_batches():
    unseen = UnseenCategories(FEATURES)
    for code in ("1", "7", "", "9"):
        unseen.note([np.ones(1), np.array([code], object), np.array(["true"], object)])
    (warning,) = unseen.warnings()
    assert warning.startswith("'code'")
    assert warning.endswith("'1', '9'")


def test_what_serving_imports_loads_no_training_library():
    script = (
        "import sys, fagtb.export.runtime, fagtb.explain.explainer, fagtb.training.checks,"
        "fagtb.training.trained, fagtb.training.proxies, fagtb.metrics.scorers;"
        "print(sorted({'torch', 'lightgbm', 'sklearn', 'onnx', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
