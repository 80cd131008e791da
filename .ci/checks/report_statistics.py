"""Writes seeded request logs, and checks what `firstlight report` makes of them against NumPy and SciPy."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from numpy.typing import NDArray
from scipy import stats  # type: ignore[import-untyped]

Values = NDArray[np.float64]
Row = dict[str, Any]

BINARY, LOG = sys.argv[1], Path(sys.argv[2]) / "requests.jsonl"
START = datetime(2026, 3, 1, tzinfo=UTC)
EXACT, BINNED = 1e-8, 0.004
random = np.random.default_rng(1)


def records(model: str, first_second: int = 0, **fields: Values) -> list[Row]:
    """A successful request a second, with the nth value of each field."""
    return [
        {"time": (START + timedelta(seconds=first_second + at)).isoformat(), "outcome": "ok", "stream": True}
        | {"model": model, "upstream": "u"}
        | dict(zip(fields, values, strict=True))
        for at, values in enumerate(zip(*(column.tolist() for column in fields.values()), strict=True))
    ]


def report(rows: list[Row], *flags: str) -> Row:
    LOG.write_text("".join(json.dumps(row) + "\n" for row in rows))
    answer: Row = json.loads(subprocess.check_output([BINARY, "report", LOG, "--format", "json", *flags]))
    return answer


def waits(count: int, median: float = 300) -> Values:
    return median * random.lognormal(0, 0.4654, count)


def percentiles_and_their_intervals() -> None:
    for count in (2, 5, 6, 20, 71, 72, 367, 368, 1024, 1025, 50_000):
        ttft, tps = waits(count) + 50 * random.pareto(1.5, count), waits(count, 80)
        row = report(records("m", ttft_ms=ttft, tps=tps))["groups"][0]
        tolerance = EXACT if count <= 1024 else BINNED
        figures = [(f"ttft_p{p}_ms", ttft, p) for p in (50, 95, 99)] + [(f"tps_p{p}", tps, p) for p in (50, 5, 1)]
        for key, values, percent in figures:
            assert_allclose(row[key], np.percentile(values, percent), rtol=tolerance, err_msg=f"{key} of {count}")
            interval = stats.quantile_test(values, p=percent / 100).confidence_interval(0.95)
            ours = np.array(row["intervals"][key], dtype=float)
            assert_allclose(ours, interval, rtol=tolerance, err_msg=f"interval of {key} of {count}")
            assert (key in row["too_few_samples"]) == bool(np.isnan(interval).any())


def mean_cost_and_its_interval() -> None:
    for count in (6, 25, 900):
        costs = waits(count, 0.002)
        row = report(records("m", cost_usd=costs))["groups"][0]
        assert_allclose(row["cost_per_success_usd"], costs.mean(), rtol=EXACT)
        assert_allclose(
            row["intervals"]["cost_per_success_usd"], stats.ttest_1samp(costs, 0).confidence_interval(), 1e-6
        )


def fixed_part_and_prefill() -> None:
    tokens = random.integers(1, 300, 280).astype(float) * 100
    ttft = waits(280, 200) + 0.04 * tokens
    row = report(records("m", ttft_ms=ttft, input_tokens=tokens))["waits"][0]
    line = stats.theilslopes(ttft, tokens / 1000, method="joint")
    assert_allclose([row["fixed_ms"], row["prefill_ms_per_1k"]], [line.intercept, line.slope], rtol=1e-6)
    assert_allclose(row["intervals"]["prefill_ms_per_1k"], [line.low_slope, line.high_slope], rtol=1e-6)


def ranking_in_a_common_mix() -> None:
    sizes, counts = np.array([200.0, 9000.0]), {"a": np.array([400, 60]), "b": np.array([90, 300])}
    ttfv = {model: waits(count.sum()) + 0.05 * np.repeat(sizes, count) for model, count in counts.items()}
    rows = [
        row for m, count in counts.items() for row in records(m, ttfv_ms=ttfv[m], input_tokens=np.repeat(sizes, count))
    ]
    mix = stats.hmean([count / count.sum() for count in counts.values()])
    ranking = report(rows, "--for", "voice")["ranking"]
    assert len(ranking) == len(counts)
    for row in ranking:
        values, count = ttfv[row["model"]], counts[row["model"]]
        weights = np.repeat(mix / count, count)
        assert_allclose(row["ttfv_p95_ms"], np.quantile(values, 0.95, weights=weights, method="inverted_cdf"), EXACT)
        assert_allclose(row["within_target"], np.average(values <= 500, weights=weights), rtol=1e-6)


def changes_and_their_p_values() -> None:
    """With prompts of one size and equal blocks, the block jackknife is Welch's test on the blocks' means."""
    rows, expected = [], {}
    for model, slowness in {"a": 1.0, "b": 1.3, "c": 1.5}.items():
        # Blocks that alternate are unlike their neighbours, so all 24 are kept, and differ by more than chance.
        before, after = (waits(480, 300 * scale) * np.tile(np.repeat([0.8, 1.25], 20), 12) for scale in (1, slowness))
        rows += records(model, e2e_ms=before) + records(model, 3600, e2e_ms=after)
        means = [np.log(side).reshape(24, -1).mean(axis=1) for side in (after, before)]
        welch = stats.ttest_ind(*means, equal_var=False)
        expected[model] = (
            stats.gmean(after) / stats.gmean(before) - 1,
            2 * stats.t.sf(abs(welch.statistic), int(welch.df)),
        )
    changes = report(rows, "--compare", "2026-03-01T00:30Z")["changes"]
    ours = {row["model"]: (row["change"], row["p_value"]) for row in changes if row["figure"] == "e2e_p50_ms"}
    holm = 0.0
    for rank, (model, (change, p_value)) in enumerate(sorted(expected.items(), key=lambda item: item[1][1])):
        holm = min(1.0, max(holm, p_value * (len(changes) - rank)))
        assert_allclose(ours[model], (change, holm), rtol=1e-3)


for check in (
    percentiles_and_their_intervals,
    mean_cost_and_its_interval,
    fixed_part_and_prefill,
    ranking_in_a_common_mix,
    changes_and_their_p_values,
):
    check()
    print("ok", check.__name__.replace("_", " "))
