import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_ratio
from pandas.testing import assert_frame_equal

from fagtb import FAGTBClassifier, InputError
from fagtb.datasets import make_car_insurance, make_grouped, make_lending


@pytest.mark.parametrize("make", [make_lending, make_car_insurance, make_grouped])
def test_a_seed_gives_one_table(make):
    assert_frame_equal(make(100, 1), make(100, 1))
    assert not make(100, 1).equals(make(100, 2))


@pytest.mark.slow
def test_lending_is_unfair_until_steered_and_again_after_drift():
    train = make_lending(8000, 0)

    def score(model, table):
        decisions = model.predict(table) == "yes"
        truth = table.approved == "yes"
        ratio = demographic_parity_ratio(truth, decisions, sensitive_features=table.sex)
        return (decisions == truth).mean(), ratio

    plain, fair = (
        FAGTBClassifier(constraint, sensitive_cols="sex", random_state=0).fit(
            train.drop(columns="approved"), train.approved
        )
        for constraint in (None, "demographic_parity")
    )
    fresh = make_lending(20_000, 1)
    (plain_accuracy, plain_ratio), (fair_accuracy, fair_ratio) = (
        score(plain, fresh),
        score(fair, fresh),
    )
    assert plain_ratio < 0.75
    assert fair_ratio > 0.86
    assert fair_accuracy > plain_accuracy - 0.03
    assert score(fair, make_lending(5000, 1, drift=1))[1] < 0.5


def test_car_insurance_follows_its_formulas():
    table = make_car_insurance(100_000, 0, latent=True)
    correlations = table.corr()
    assert correlations.age.inattention == pytest.approx(4 / np.sqrt(20), abs=0.005)
    assert correlations.claim.gender == pytest.approx(0, abs=0.01)
    # P(A > 1) and P(A > -0.5) for a standard normal.
    assert table.groupby("gender").color.mean().tolist() == pytest.approx([0.159, 0.691], abs=0.01)
    assert list(make_car_insurance(10, 0)) == ["color", "age", "gender", "claim"]


def test_grouped_tables_have_the_asked_shape():
    table = make_grouped(50_000, 0, n_groups=14, positive_rate=0.02, n_categories=300)
    assert (table.group.nunique(), table.district.nunique()) == (14, 300)
    assert table.label.mean() == pytest.approx(0.02, abs=0.003)


def test_impossible_settings_are_refused():
    with pytest.raises(InputError, match="drift"):
        make_lending(10, drift=2)
    with pytest.raises(InputError, match="n_groups"):
        make_grouped(10, n_groups=1)
