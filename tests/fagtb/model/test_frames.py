import numpy as np

from fagtb.model.frames import Layout


def test_an_array_may_hold_or_lack_the_columns_that_are_no_inputs():
    layout = Layout(("age", "sex", "income"))
    for row in ([30, 1, 500], [30, 500]):
        selected = layout.select(np.array([row]), ["age", "income"])
        assert selected.to_dict("records") == [{"age": 30, "income": 500}]
