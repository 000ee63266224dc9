import subprocess
import sys

import pyarrow as pa
import pytest

from fagtb.export.graph import ensemble_to_onnx
from fagtb.model.encoder import Encoder
from fagtb.model.features import Feature
from fagtb.scoring.session import OnnxSession
from tests.support.trees import ensemble_of

FEATURES = (
    Feature("amount", "number"),
    Feature("code", "category", ("01", "7")),
    Feature("flag", "category", ("false", "true")),
)


def test_no_rows_give_no_scores():
    table = pa.table({"amount": [1.0], "code": ["7"], "flag": [True]}).slice(0, 0)
    scorer = OnnxSession(ensemble_to_onnx(ensemble_of([]), FEATURES).SerializeToString(), FEATURES)
    assert scorer.scores(Encoder(FEATURES).columns(table)).shape == (0,)


@pytest.mark.slow
def test_what_serving_imports_loads_no_training_library():
    script = (
        "import sys, fagtb.scoring.scorer, fagtb.training.checks,"
        "fagtb.training.spec, fagtb.training.proxies, fagtb.metrics.scorers;"
        "print(sorted({'torch', 'lightgbm', 'sklearn', 'onnx', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
