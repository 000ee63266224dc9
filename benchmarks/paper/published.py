"""The figures that the paper reports."""

DATASETS = {"adult": "Adult", "compas": "COMPAS", "default": "Default", "bank": "Bank"}

# Table III: (accuracy %, p-rule %) for each data set.
_PARITY: dict[str, list[tuple[float, ...] | None]] = {
    "Standard GTB": [(86.8, 32.6), (69.1, 61.2), (82.9, 77.2), (90.8, 48.1)],
    "Standard NN": [(85.3, 31.4), (67.5, 71.1), (82.1, 63.3), (90.3, 58.6)],
    "FAGTB-1-Unit": [(84.4, 90.4), (61.8, 90.1), (81.5, 90.1), (90.1, 90.0)],
    "FAGTB-NN": [(84.9, 90.3), (64.5, 90.0), (82.2, 90.2), (90.2, 90.0)],
    "Wadsworth 2018": [(83.1, 89.7), (63.9, 90.1), (81.8, 90.0), (90.2, 90.1)],
    "Zhang 2018": [(83.3, 90.0), (64.1, 89.8), (81.4, 90.0), (90.0, 90.0)],
    "Zafar-DI": [(82.2, 89.8), (63.9, 89.7), (80.7, 89.8), (89.2, 90.1)],
    "Kamishima": [(82.3, 89.9), (63.8, 90.0), (81.1, 90.0), (89.6, 89.9)],
    "Feldman": [None, (61.4, 90.1), (72.2, 90.2), None],
}
# Table IV: (accuracy %, FPR gap, FNR gap) for each data set.
_ODDS: dict[str, list[tuple[float, ...] | None]] = {
    "Standard GTB": [
        (86.8, 0.06, 0.07),
        (69.1, 0.12, 0.20),
        (82.9, 0.02, 0.04),
        (90.8, 0.04, 0.06),
    ],
    "Standard NN": [(85.3, 0.07, 0.10), (67.5, 0.09, 0.15), (82.1, 0.02, 0.05), (90.3, 0.05, 0.08)],
    "FAGTB-1-Unit": [
        (86.3, 0.02, 0.02),
        (65.1, 0.03, 0.12),
        (82.1, 0.00, 0.01),
        (89.7, 0.02, 0.07),
    ],
    "FAGTB-NN": [(86.4, 0.02, 0.02), (66.2, 0.01, 0.02), (82.5, 0.00, 0.01), (90.3, 0.01, 0.07)],
    "Wadsworth 2018": [
        (84.9, 0.02, 0.03),
        (65.4, 0.02, 0.03),
        (81.2, 0.01, 0.02),
        (89.4, 0.01, 0.07),
    ],
    "Zhang 2018": [
        (84.8, 0.03, 0.03),
        (64.9, 0.03, 0.02),
        (81.9, 0.00, 0.01),
        (89.8, 0.00, 0.07),
    ],
    "Zafar-DM": [
        (83.9, 0.03, 0.09),
        (64.3, 0.09, 0.17),
        (81.0, 0.00, 0.03),
        (89.5, 0.01, 0.08),
    ],
    "Kamishima": [
        (82.6, 0.06, 0.24),
        (63.6, 0.08, 0.11),
        (80.5, 0.00, 0.04),
        (89.3, 0.00, 0.08),
    ],
    "Feldman": [(80.6, 0.07, 0.05), (61.1, 0.03, 0.03), (71.8, 0.02, 0.02), (87.1, 0.05, 0.06)],
}

# Table II: rows, features, the positive share and the sensitive group's share.
DATA_SIZES = {
    "adult": (45_000, 14, 0.300, 0.580),
    "compas": (6_967, 13, 0.455, 0.340),
    "default": (30_000, 23, 0.221, 0.604),
    "bank": (45_211, 16, 0.117, 0.329),
}

# Table I, below its diagonal.
CORRELATIONS: dict[str, list[float]] = {
    "age": [],
    "aggressiveness": [0.01],
    "color": [-0.01, 0.68],
    "gender": [0.0, -0.01, 0.36],
    "inattention": [0.90, 0.01, 0.0, 0.0],
}


def published(method: str, constraint: str, dataset: str) -> dict[str, float] | None:
    """One cell of Table III or IV as fractions, or None where the paper has none."""
    parity = constraint == "demographic_parity"
    row = (_PARITY if parity else _ODDS).get(method)
    cell = row[list(DATASETS).index(dataset)] if row else None
    if cell is None:
        return None
    if parity:
        return {"accuracy": cell[0] / 100, "p_rule": cell[1] / 100}
    return {"accuracy": cell[0] / 100, "fpr_difference": cell[1], "fnr_difference": cell[2]}
