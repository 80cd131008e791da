"""Which model, on which upstream? Each upstream is judged by its own attempts."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from board import Rows, board
from panels import COUNT, DOLLARS, FAILING, FIRST_TOKEN, SECONDS, SHARE, SPEED, Column, Steps, lines, matrix, ranking
from promql import Source, Waits, total

PAIRS = Source(("upstream", "model"))
SIZED = Source(("upstream", "model", "prompt"))
PAIR, PAIR_NAME = "upstream, model", "{{model}} @ {{upstream}}"
BANDS = {"1k": "≤ 1k", "4k": "≤ 4k", "16k": "≤ 16k", "64k": "≤ 64k", "more": "> 64k"}
RISE_IS_BAD: Steps = [(None, "green"), (-0.1, "text"), (0.1, "orange"), (0.25, "red")]
FALL_IS_BAD: Steps = [(None, "red"), (-0.25, "orange"), (-0.1, "text"), (0.1, "green")]


def build() -> Dashboard:
    description = "Models and regions side by side, by prompt size, and against last week."
    rows = leaderboard() | by_prompt_size() | over_time() | against_last_week()
    return board("comparison", description, ["upstream", "model", "prompt"], rows, since="6h")


def with_region(query: str, window: str) -> str:
    """`topk` keeps one region per upstream while replicas disagree, or after a change."""
    declared = f"last_over_time({Source(('upstream',)).select('upstream_info')}[{window}])"
    return f"({query}) * on (upstream) group_left (region) topk by (upstream) (1, {declared})"


def leaderboard() -> Rows:
    pairs, sized = PAIRS.over("$__range"), SIZED.over("$__range")
    waits = Waits(pairs, "ttft_seconds", "abandoned_wait_seconds")
    answers = pairs.rate("requests_total", 'outcome="ok"', by=PAIR)
    columns: list[tuple[str, str, str, Steps]] = [
        (
            "Samples",
            f"round({sized.increase('ttft_seconds_count', by=PAIR)}) > 0",
            COUNT,
            [(None, "orange"), (100, "text")],
        ),
        ("TTFT p50", sized.quantile(50, "ttft_seconds", by=PAIR), SECONDS, FIRST_TOKEN),
        ("TTFT p95", sized.quantile(95, "ttft_seconds", by=PAIR), SECONDS, FIRST_TOKEN),
        ("TTFV p95", sized.quantile(95, "ttfv_seconds", by=PAIR), SECONDS, FIRST_TOKEN),
        ("No token", waits.without_token('outcome!="cancelled"', by=PAIR), SHARE, FAILING),
        ("In 500 ms", waits.within(0.5, by=PAIR), SHARE, ()),
        ("Speed p50", pairs.quantile(50, "tokens_per_second", by=PAIR), SPEED, ()),
        ("Speed p5", pairs.quantile(5, "tokens_per_second", by=PAIR), SPEED, ()),
        ("Failed", pairs.failed_share("attempts_total", by=PAIR), SHARE, FAILING),
        ("Per 1,000", f"1000 * {pairs.rate('cost_usd_total', by=PAIR)} / {answers}", DOLLARS, ()),
    ]
    table = ranking(
        "Fastest first",
        "Over the selected time, from each upstream's own attempts. Under 100 samples, in orange, a p95 is rough. The "
        "last column is the cost of 1,000 successful requests.\n\nThe router does not give upstreams the same mix of "
        "prompts, so pick one prompt size to compare like with like: it filters the first four figures.",
        ["model", "upstream", "region"],
        [Column(title, with_region(query, "$__range"), unit, steps) for title, query, unit, steps in columns],
        sort_by="TTFT p95",
    )
    return {"Leaderboard": [[table]]}


def by_prompt_size() -> Rows:
    def named(query: str) -> str:
        return f'label_join({query}, "pair", " @ ", "model", "upstream")'

    line = [
        matrix(
            f"TTFT p{percent} by prompt tokens",
            "Over the selected time. The first column is near an upstream's fixed wait; the rise to the right is its "
            "prefill. The fastest for short prompts is often not the fastest for long ones.",
            named(SIZED.over("$__range").quantile(percent, "ttft_seconds", by=f"{PAIR}, prompt")),
            rows="pair",
            columns="prompt",
            names=BANDS,
        )
        for percent in (50, 95)
    ]
    return {"By prompt size": [line]}


def over_time() -> Rows:
    waits = [
        lines(
            f"TTFT p{percent}",
            "From the start of each attempt, dialling included. A line breaks where an upstream had no traffic.",
            SECONDS,
            {PAIR_NAME: SIZED.quantile(percent, "ttft_seconds", by=PAIR)},
        )
        for percent in (50, 95)
    ]
    speeds = [
        lines(
            f"Speed p{percent}",
            "Tokens a second within one stream. Models count tokens differently, so this is exact only within one.",
            SPEED,
            {PAIR_NAME: PAIRS.quantile(percent, "tokens_per_second", by=PAIR)},
        )
        for percent in (50, 5)
    ]
    buckets = with_region(SIZED.rate("ttft_seconds_bucket", by="le, upstream"), "$__rate_interval")
    by_region = f"histogram_quantile(0.95, {total(buckets, 'le, region')})"
    places = [
        lines(
            "TTFT p95 by region",
            "Upstreams together, by the `region` in the configuration. Pick one model, or this compares their mixes.",
            SECONDS,
            {"{{region}}": f'label_replace({by_region}, "region", "no region", "region", "")'},
        ),
        lines(
            "Network round trip",
            "The median TCP handshake. For a provider behind a CDN, this reaches only the nearest edge.",
            SECONDS,
            {"{{upstream}}": Source(("upstream",)).quantile(50, "upstream_rtt_seconds", by="upstream")},
        ),
    ]
    return {"Over time": [waits, speeds, places]}


def against_last_week() -> Rows:
    def compared(name: str, source: Source, percent: int, histogram: str, unit: str, steps: Steps) -> list[Column]:
        now, then = (when.quantile(percent, histogram, by=PAIR) for when in (source, source.last_week()))
        return [
            Column(name, now, unit),
            Column(f"{name} then", then, unit),
            Column(f"{name} change", f"{now} / {then} - 1", SHARE, steps),
        ]

    table = ranking(
        "The last hour, and the same hour last week",
        "Providers have daily and weekly rhythms, so this is the fair baseline. It needs eight days of data. A changed "
        "mix of prompts also moves TTFT; `firstlight report --compare` allows for that, and tells change from noise.",
        ["model", "upstream"],
        compared("TTFT p95", SIZED.over("1h"), 95, "ttft_seconds", SECONDS, RISE_IS_BAD)
        + compared("Speed p50", PAIRS.over("1h"), 50, "tokens_per_second", SPEED, FALL_IS_BAD),
        sort_by="Model",
    )
    trends = [
        lines(
            f"{title}, and a week earlier",
            "Each point covers the hour before it. Last week is dashed.",
            unit,
            {
                "{{model}}": source.over("1h").quantile(percent, histogram, by="model"),
                "{{model}} last week": source.over("1h").last_week().quantile(percent, histogram, by="model"),
            },
        )
        for title, source, percent, histogram, unit in [
            ("TTFT p95", SIZED, 95, "ttft_seconds", SECONDS),
            ("Speed p50", PAIRS, 50, "tokens_per_second", SPEED),
        ]
    ]
    return {"Against last week": [[table], trends]}
