"""Synthetic tables for examples, tests and benchmarks. None describes real people."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit

from fagtb.errors import InputError

__all__ = ["make_car_insurance", "make_grouped", "make_lending", "make_pricing"]


def make_lending(
    n_rows: int = 10_000, random_state: int | None = None, drift: float = 0.0
) -> pd.DataFrame:
    """Loan applications with the label `approved` ("yes" or "no").

    Women earn less in this table, and `occupation` and `hours_per_week` are proxies for `sex`, so
    a plain model approves fewer women without seeing their sex. `drift`, from 0 to 1, worsens
    women's credit scores and debts, which turns a model that was fair without it unfair.
    """
    _check_drift(drift)
    rng = np.random.default_rng(random_state)
    female = rng.random(n_rows) < 0.45
    age = rng.triangular(19, 36, 75, n_rows).astype(int)
    occupations = np.array(["care", "education", "office", "retail", "engineering", "trades"])
    leaning = np.where(female, -1.0, 1.0) + rng.normal(0, 0.9, n_rows)
    occupation = np.digitize(leaning, [-1.3, -0.5, 0.0, 0.5, 1.3])
    hours = np.clip(rng.normal(41 - 6 * female, 6), 8, 70).round()
    pay = rng.normal(0, 0.3, n_rows) - 0.3 * female + 0.006 * (np.minimum(age, 55) - 40)
    credit_score = np.clip(rng.normal(680 - 70 * drift * female, 60), 300, 850).round()
    debt_ratio = np.clip(rng.beta(2.5, 6, n_rows) + 0.12 * drift * female, 0, 1).round(3)
    years_employed = (rng.beta(1.5, 3, n_rows) * (age - 18)).round(1)
    loan_size = rng.normal(0, 0.5, n_rows)
    late_payments = rng.poisson(np.exp((640 - credit_score) / 90))
    log_odds = (
        0.7
        + 3.4 * pay
        + (credit_score - 680) / 50
        - 5 * (debt_ratio - 0.3)
        - 0.9 * loan_size
        + 0.08 * np.minimum(years_employed, 10)
        - 0.4 * late_payments
        - 0.3 * female
    )
    return pd.DataFrame(
        {
            "sex": np.where(female, "female", "male"),
            "age": age,
            "region": rng.choice(["north", "south", "east", "west"], n_rows),
            "occupation": occupations[occupation],
            "hours_per_week": hours.astype(int),
            "income": (52_000 * np.exp(pay)).round(-2),
            "years_employed": np.where(rng.random(n_rows) < 0.03, np.nan, years_employed),
            "credit_score": credit_score.astype(int),
            "debt_ratio": debt_ratio,
            "late_payments": late_payments,
            "loan_amount": (15_000 * np.exp(loan_size)).round(-2),
            "approved": np.where(rng.random(n_rows) < expit(log_odds), "yes", "no"),
        }
    )


def make_pricing(
    n_rows: int = 10_000, random_state: int | None = None, drift: float = 0.0
) -> pd.DataFrame:
    """Motor policies with three labels, of which none should be an input to another's model.

    `premium` is a year's price. `claims` and `claim_cost` are totals over `exposure`, the years
    insured. Men drive further and in stronger cars in this table, so a plain model charges them
    more without seeing their `sex`. `drift`, from 0 to 1, adds to men's penalty points, which turns
    a model that was fair without it unfair.
    """
    _check_drift(drift)
    rng = np.random.default_rng(random_state)
    male = rng.random(n_rows) < 0.55
    age = rng.triangular(18, 40, 85, n_rows).astype(int)
    region = rng.integers(0, 4, n_rows)
    vehicle = np.digitize(rng.normal(np.where(male, 0.6, -0.6), 1), [-0.8, 0.2, 1.2])
    distance = rng.normal(0.35 * male, 0.35)
    power = rng.normal(0.3 * male, 0.25)
    penalty_points = rng.poisson(0.8 + 2 * drift * male)
    risk = np.exp(
        0.5 * distance
        + 0.4 * power
        + 1.1 * np.exp((18 - age) / 10)
        + np.array([0.35, 0.1, -0.1, -0.35])[region]
        + 0.2 * np.minimum(penalty_points, 6)
    )
    exposure = np.minimum(rng.uniform(0.1, 1.6, n_rows), 1).round(2)
    claims = rng.poisson(0.2 * risk * exposure)
    return pd.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "age": age,
            "region": np.array(["city", "suburb", "town", "country"])[region],
            "vehicle": np.array(["compact", "saloon", "estate", "van"])[vehicle],
            "annual_km": (10_000 * np.exp(distance)).round(-2).astype(int),
            "engine_kw": (75 * np.exp(power)).round().astype(int),
            "penalty_points": penalty_points,
            "exposure": exposure,
            "claims": claims,
            "claim_cost": rng.gamma(2 * claims, 750).round(2),
            "premium": (400 * risk * rng.gamma(25, 1 / 25, n_rows)).round(2),
        }
    )


def make_car_insurance(
    n_rows: int = 10_000, random_state: int | None = None, *, latent: bool = False
) -> pd.DataFrame:
    """The paper's synthetic scenario: inputs `color` and `age`, group `gender`, label `claim`.

    Claims depend on `aggressiveness` and `inattention` alone, which `latent=True` adds as
    columns. The paper's N(0, 0.1) noise is read as a variance, like its covariance matrix.
    """
    rng = np.random.default_rng(random_state)
    gender = rng.integers(0, 2, n_rows)
    inattention, age = rng.multivariate_normal(
        [0, 40], [[1, 4], [4, 20]], n_rows, method="cholesky"
    ).T
    aggressiveness = rng.normal(0, 1, n_rows)
    noise = rng.normal(0, np.sqrt(0.1), n_rows)
    table = pd.DataFrame(
        {
            "color": (1.5 * gender + aggressiveness > 1).astype(int),
            "age": age,
            "gender": gender,
            "claim": (expit(aggressiveness + inattention + noise) > 0.5).astype(int),
        }
    )
    return table.assign(aggressiveness=aggressiveness, inattention=inattention) if latent else table


def make_grouped(
    n_rows: int = 10_000,
    random_state: int | None = None,
    *,
    n_groups: int = 2,
    positive_rate: float = 0.3,
    n_categories: int = 8,
) -> pd.DataFrame:
    """A table with a `group` column of unequal groups and a 0/1 `label`.

    Groups differ in the inputs that decide the label, and `district` (`n_categories` values)
    and the `trait_*` columns are proxies for them. Tables that differ only in `n_rows` and
    `random_state` are samples of one population.
    """
    if n_groups < 2 or n_categories < 1 or not 0 < positive_rate < 1:
        raise InputError("expected n_groups >= 2, n_categories >= 1 and 0 < positive_rate < 1")
    population = np.random.default_rng([n_groups, n_categories])
    shares = population.permutation(np.linspace(1, 2.5, n_groups))
    advantage = np.linspace(-0.5, 0.5, n_groups)
    traits = population.normal(0, 1, (n_groups, 4))
    district_effect = population.normal(0, 0.5, n_categories)

    def draw(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, NDArray[np.float64]]:
        group = rng.choice(n_groups, rows, p=shares / shares.sum())
        skill = rng.normal(0, 1, (4, rows)) + np.outer([1, 0.5, 0, 0], advantage[group])
        place = np.where(
            rng.random(rows) < 0.5, (group + rng.random(rows)) / n_groups, rng.random(rows)
        )
        district = np.minimum((place * n_categories).astype(int), n_categories - 1)
        log_odds = (
            1.2 * skill[0]
            + 0.8 * np.tanh(2 * skill[1])
            + 0.6 * skill[2] * (skill[3] > 0)
            + 0.5 * np.abs(skill[3])
            + district_effect[district]
        )
        table = pd.DataFrame(
            {f"skill_{i}": skill[i] for i in range(4)}
            | {f"trait_{i}": traits[group, i] + rng.normal(0, 0.8, rows) for i in range(4)}
            | {
                "district": np.array([f"d{code}" for code in range(n_categories)])[district],
                "group": np.array([f"g{code}" for code in range(n_groups)])[group],
            }
        )
        return table, log_odds

    _, sample = draw(population, 20_000)
    intercept = brentq(lambda shift: expit(sample + shift).mean() - positive_rate, -50, 50)
    rng = np.random.default_rng(random_state)
    table, log_odds = draw(rng, n_rows)
    return table.assign(label=(rng.random(n_rows) < expit(log_odds + intercept)).astype(int))


def _check_drift(drift: float) -> None:
    if not 0 <= drift <= 1:
        raise InputError(f"drift must be between 0 and 1, got {drift}")
