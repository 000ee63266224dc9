"""How often monitors and the search for segments are wrong, and how soon they are right.

Every figure is a count over seeded runs, so it is the same on any machine.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.monitor_traffic import claims, price_gap, price_ratio, standardized_gap, surnames
from fagtb.metrics.onset import find_onset
from fagtb.metrics.rule import Rule
from fagtb.metrics.segments import find_segments
from fagtb.metrics.sequential import SequentialTest
from fagtb.metrics.sequential_probabilities import ProbabilityTest

LOOKS = 1000
P_RULE, GAP = Rule("p_rule", 0.8), Rule("demographic_parity_difference", 0.1)
UNEQUAL, EQUAL, FIVE = (0.2, 0.8), (0.5, 0.5), (0.05, 0.1, 0.15, 0.3, 0.4)
FAIR, AT_THRESHOLD, DROPPED = (0.3, 0.3), (0.24, 0.3), (0.18, 0.3)

# Name: the rule, the groups' shares of the traffic, and their rates.
AT_THE_THRESHOLD = {
    "ratio 0.8, shares 20/80": (P_RULE, UNEQUAL, AT_THRESHOLD),
    "ratio 0.8, shares 95/5": (P_RULE, (0.95, 0.05), AT_THRESHOLD),
    "ratio 0.8, five groups": (P_RULE, FIVE, (0.24, 0.3, 0.24, 0.3, 0.24)),
    "gap 0.1, shares 20/80": (GAP, UNEQUAL, (0.2, 0.3)),
}
# Name: the shares, the rates before the drop, and the rates after it.
DROPS = {
    "shares 50/50": (EQUAL, FAIR, DROPPED),
    "shares 20/80": (UNEQUAL, FAIR, DROPPED),
    "shares 80/20": (UNEQUAL[::-1], FAIR, DROPPED),
    "shares 50/50, from ratio 0.8": (EQUAL, AT_THRESHOLD, DROPPED),
    "five groups, the smallest drops": (FIVE, (0.3,) * 5, (0.18, 0.3, 0.3, 0.3, 0.3)),
}
# Name: the same, and the rows before the drop.
ONSETS = {
    "shares 50/50, after 20,000 rows": (EQUAL, FAIR, DROPPED, 20_000),
    "shares 20/80, after 20,000 rows": (UNEQUAL, FAIR, DROPPED, 20_000),
    "shares 50/50, after 20,000 rows at 0.8": (EQUAL, AT_THRESHOLD, DROPPED, 20_000),
    "shares 50/50, from the first row": (EQUAL, FAIR, DROPPED, 0),
}
PRICE_RATIO, PRICE_GAP = Rule("mean_score_ratio", 0.8), Rule("mean_score_difference", 50, None)
STANDARDIZED, ERROR_GAP = (
    Rule("standardized_mean_difference", 0.2),
    Rule("mean_error_difference", 20),
)
# Name: the rule, its traffic, and the true figure when all is fair and in a breach.
ESTIMATED = {
    "price ratio 0.8, sigma 1": (PRICE_RATIO, partial(price_ratio, sigma=1), 1, 0.6),
    "price ratio 0.8, sigma 2": (PRICE_RATIO, partial(price_ratio, sigma=2), 1, 0.6),
    "price ratio 0.8, Pareto 1.5": (PRICE_RATIO, partial(price_ratio, pareto=1.5), 1, 0.6),
    "price gap 50, sigma 1": (PRICE_GAP, partial(price_gap, sigma=1), 0, 200),
    "standardized gap 0.2, sigma 1": (STANDARDIZED, partial(standardized_gap, sigma=1), 0, 0.4),
    "standardized gap 0.2, sigma 2": (STANDARDIZED, partial(standardized_gap, sigma=2), 0, 0.4),
    "error gap 20, claims by 5%": (ERROR_GAP, partial(claims, frequency=0.05), 0, 200),
    "error gap 20, claims by 0.5%": (ERROR_GAP, partial(claims, frequency=0.005), 0, 200),
    "probabilities, p-rule 0.8, no areas": (P_RULE, partial(surnames, areas=1), 1, 0.6),
    "the same, 20 areas": (P_RULE, partial(surnames, areas=20), 1, 0.6),
    "the same, 3,000 areas": (P_RULE, partial(surnames, areas=3000), 1, 0.6),
    "the same, 20 areas, four groups": (P_RULE, partial(surnames, areas=20, groups=4), 1, 0.6),
    "probabilities, equal opportunity 0.8, 20 areas": (
        Rule("equal_opportunity", 0.8),
        partial(surnames, areas=20),
        1,
        0.6,
    ),
    "probabilities, price ratio 0.8, 20 areas": (PRICE_RATIO, partial(surnames, areas=20), 1, 0.6),
}
# A row costs these tests twenty times as much, so they get fewer rows and fewer runs.
HORIZON, FAIR_ROWS, PATIENCE, _PIECE = 20_000, 5_000, 100_000, 5_000


def traffic(rng, rows, shares, rates):
    """Each row's group and decision."""
    codes = np.searchsorted(np.cumsum(shares)[:-1], rng.random(rows))
    names = np.fromiter(((f"g{code}",) for code in range(len(shares))), dtype=object)
    return names[codes].tolist(), rng.random(rows) < np.array(rates)[codes]


def first_alarm(rng, rule, shares, rates, rows):
    """The row at which a new monitor first fires, or infinity.

    The test's answer does not depend on how rows are cut into looks, so one pass serves them all.
    """
    changes = SequentialTest(rule, ["group"]).observe(*traffic(rng, rows, shares, rates))
    return changes[0].rows if changes else np.inf


def rows_until_change(rng, test, shares, rates, look=1000, most=200_000):
    """Rows, in whole looks, until the test fires or resolves."""
    for rows in range(look, most, look):
        if test.observe(*traffic(rng, look, shares, rates)):
            return rows
    return np.inf


def delay(rng, shares, before, after, fair_rows, look):
    """Rows from a drop to the alarm, or None if the monitor had already raised a false one."""
    test = SequentialTest(P_RULE, ["group"])
    if test.observe(*traffic(rng, fair_rows, shares, before)):
        return None
    return rows_until_change(rng, test, shares, after, look)


def onset_error(rng, shares, before, after, fair_rows):
    """Rows from a drop to `began_at` and to the alarm, and the ratio that the alert gives.

    All are NaN after a false alarm.
    """
    parts = traffic(rng, fair_rows, shares, before), traffic(rng, 30_000, shares, after)
    groups, decisions = parts[0][0] + parts[1][0], np.append(parts[0][1], parts[1][1])
    alarm = SequentialTest(P_RULE, ["group"]).observe(groups, decisions)[0].rows
    if alarm <= fair_rows:
        return np.nan, np.nan, np.nan
    is_lower, values = np.array(groups[:alarm])[:, 0] == "g0", decisions[:alarm] * 1.0
    first = find_onset(P_RULE, np.array([is_lower, ~is_lower]) * 1.0, values, np.arange(alarm))
    low, high = (values[first:][own[first:]].mean() for own in (is_lower, ~is_lower))
    return first - fair_rows, alarm - fair_rows, low / high


def estimated_alarm(rng, rule, draw, rows, *change):
    """The row at which a monitor of prices or of probabilities first fires, or infinity."""
    drawn = draw(rng, rows, *change)
    if "groups" in drawn:
        observe = SequentialTest(rule, ["group"]).observe
    else:
        names = [f"g{code}" for code in range(drawn["probabilities"].shape[1])]
        observe = ProbabilityTest(rule, "group", names).observe_probabilities
    drawn["times"] = np.arange(1, rows + 1)
    for start in range(0, rows, _PIECE):
        if changes := observe(
            **{name: all_rows[start : start + _PIECE] for name, all_rows in drawn.items()}
        ):
            return changes[0].time
    return np.inf


def recovery(rng, shares, look):
    """Rows from a return to equal rates until the alarm resolves."""
    test = SequentialTest(P_RULE, ["group"])
    test.observe(*traffic(rng, 50_000, shares, DROPPED))
    return rows_until_change(rng, test, shares, FAIR, look)


def applicants(rng, rows, gap):
    """Rates are equal overall. Among the young of the north, women's is `gap` below men's."""
    features = {f"noise_{number}": rng.normal(size=rows) for number in range(6)}
    features["age"] = rng.integers(18, 70, rows).astype(float)
    features["region"] = rng.choice(np.array(["north", "south", "east"], dtype=object), rows)
    woman = rng.random(rows) < 0.35
    planted = (features["age"] < 35) & (features["region"] == "north")
    shift = gap * np.where(planted, -1, planted.mean() / (1 - planted.mean()))
    rates = 0.4 + 0.1 * np.tanh(features["noise_0"]) + woman * shift
    return (
        features,
        [("F",) if is_woman else ("M",) for is_woman in woman],
        rng.random(rows) < rates,
    )


def segments_found(rng, rows, gap):
    features, groups, decisions = applicants(rng, rows, gap)
    return find_segments(features, groups, ["sex"], decisions)["segments"]


def is_planted(segment):
    named = {condition["feature"]: condition for condition in segment["conditions"]}
    return "age" in named and named.get("region", {}).get("equals") == "north"


def false_alarm_row(runs, seed):
    name, scenario = list(AT_THE_THRESHOLD.items())[seed]
    rng = np.random.default_rng([1, seed])
    alarms = np.array([first_alarm(rng, *scenario, 1000 * LOOKS) for _ in range(runs)])
    return {"False alarms in 1,000 looks": name} | {
        f"{look:,} rows a look": f"{np.mean(alarms <= look * LOOKS):.1%}"
        for look in (10, 100, 1000)
    }


def delay_row(runs, seed):
    name, (shares, before, after) = list(DROPS.items())[seed]
    row = {"Median rows to catch a drop to 0.6: smallest group (all groups)": name}
    for title, fair_rows in (("at once", 0), ("after 100,000 rows", 100_000)):
        rng = np.random.default_rng([2, seed, fair_rows])
        delays = [delay(rng, shares, before, after, fair_rows, 500) for _ in range(runs)]
        rows = np.median([rows for rows in delays if rows is not None])
        row[title] = f"{rows * min(shares):,.0f} ({rows:,.0f})"
    return row


def onset_row(runs, seed):
    name, (shares, before, after, fair_rows) = list(ONSETS.items())[seed]
    rng = np.random.default_rng([5, seed])
    found = [onset_error(rng, shares, before, after, fair_rows) for _ in range(runs)]
    errors, delays, ratios = np.transpose(found)
    return {
        "A drop to a ratio of 0.6": name,
        "median rows to the alarm": f"{np.nanmedian(delays):,.0f}",
        "median error of `began_at`, in rows": f"{np.nanmedian(np.abs(errors)):,.0f}",
        "in 9 runs of 10, under": f"{np.nanquantile(np.abs(errors), 0.9):,.0f}",
        "median `ratio`": f"{np.nanmedian(ratios):.2f}",
    }


def estimated_row(runs, seed):
    name, (rule, draw, fair, breach) = list(ESTIMATED.items())[seed]
    alarm = partial(estimated_alarm, np.random.default_rng([6, seed]), rule, draw)
    alarms = [alarm(HORIZON, rule.limit, rule.limit, 0) for _ in range(runs // 2)]
    delays = [alarm(FAIR_ROWS + PATIENCE, fair, breach, FAIR_ROWS) for _ in range(runs // 10 + 1)]
    delay = np.median(delays) - FAIR_ROWS
    return {
        "Prices and probabilities": name,
        f"false alarms in {HORIZON:,} rows": f"{np.isfinite(alarms).mean():.1%}",
        "breach": f"{breach:g}",
        "median rows to catch it": f"{delay:,.0f}" if delay <= PATIENCE else f"over {PATIENCE:,}",
    }


def recovery_row(runs, shares):
    rng = np.random.default_rng(3)
    rows = np.median([recovery(rng, shares, 500) for _ in range(runs)])
    name = f"shares {100 * shares[0]:.0f}/{100 * shares[1]:.0f}"
    return {"Median rows to resolve": name, "all groups": f"{rows:,.0f}"}


def segment_row(runs, scenario):
    rows, gap = scenario
    rng = np.random.default_rng([4, rows])
    found = [segments_found(rng, rows, gap) for _ in range(runs)]
    return {
        "Search for segments": f"{rows:,} rows, " + (f"a gap of {gap}" if gap else "fair"),
        "reports a segment": f"{np.mean([bool(segments) for segments in found]):.1%}",
        "names both features": f"{np.mean([any(map(is_planted, s)) for s in found]):.1%}",
    }


TABLES = {
    "false_alarm_table": (false_alarm_row, range(len(AT_THE_THRESHOLD))),
    "delay_table": (delay_row, range(len(DROPS))),
    "onset_table": (onset_row, range(len(ONSETS))),
    "estimated_table": (estimated_row, range(len(ESTIMATED))),
    "recovery_table": (recovery_row, (EQUAL, UNEQUAL)),
    "segment_table": (segment_row, ((20_000, 0), (20_000, 0.25), (5_000, 0.25))),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="3 runs a figure instead of 200")
    quick = parser.parse_args().quick
    runs = 3 if quick else 200
    with ProcessPoolExecutor(1 if quick else None) as pool:
        pending = {
            name: pool.map(partial(row, runs), cases) for name, (row, cases) in TABLES.items()
        }
        tables = {name: list(rows) for name, rows in pending.items()}
    for rows in tables.values():
        for line in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
            print("|", " | ".join(line), "|")
        print()
    if not quick:
        path = Path(__file__).parent / "results" / "monitor_simulation.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"runs": runs} | tables, indent=2) + "\n")


if __name__ == "__main__":
    main()
