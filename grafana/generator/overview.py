"""Are applications being served well? Symptoms first, as they live through them."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from board import Rows, board
from panels import (
    COUNT,
    DOLLARS,
    FAILING,
    FIRST_TOKEN,
    PER_SECOND,
    REQUESTS,
    SECONDS,
    SHARE,
    SPEED,
    distribution,
    figure,
    lines,
)
from promql import Source, Waits, or_none, share

CLIENTS = Source(("route", "model"))
UPSTREAMS = Source(("upstream", "model"))
CALLS = Source(("route", "upstream", "model"))


def waits(source: Source) -> Waits:
    return Waits(source, "client_ttft_seconds", "client_abandoned_wait_seconds")


def build() -> Dashboard:
    description = "What applications wait for, how often they fail, and what it costs."
    rows = summary() | first_token() | speed() | errors() | spending()
    return board("overview", description, ["route", "upstream", "model"], rows)


def summary() -> Rows:
    clients, upstreams, calls = (source.over("$__range") for source in (CLIENTS, UPSTREAMS, CALLS))
    line = [
        figure("Requests", "Requests that ended.", COUNT, f"round({calls.increase('requests_total')})"),
        figure(
            "Failed",
            "Inference calls that failed after every failover: broken streams, timeouts, 5xx, 408, 429, and keys that "
            "the upstream refused. A caller's other 4xx and a client that left are not failures.",
            SHARE,
            calls.failed_share("requests_total"),
            FAILING,
        ),
        *(
            figure(
                f"TTFT p{percent}",
                "The application's wait for its first token, failovers included. Yellow from 500 ms, orange from 1 s.",
                SECONDS,
                clients.quantile(percent, "client_ttft_seconds"),
                FIRST_TOKEN,
            )
            for percent in (50, 95)
        ),
        figure(
            "No token",
            "Streamed requests that ended with no token, for any reason. They are in no percentile.",
            SHARE,
            waits(clients).without_token(),
            FAILING,
        ),
        figure("Speed p50", "The median stream's speed.", SPEED, upstreams.quantile(50, "tokens_per_second")),
        figure("Speed p5", "One stream in twenty is slower.", SPEED, upstreams.quantile(5, "tokens_per_second")),
        figure(
            "Cost", "Of the models that have prices in the configuration.", DOLLARS, calls.increase("cost_usd_total")
        ),
    ]
    return {"Over the selected time": [line]}


def first_token() -> Rows:
    abandoned = CLIENTS.rate("client_abandoned_wait_seconds_count", by="outcome")
    percentiles = [
        lines(
            "Time to first token (TTFT)",
            "The application's whole wait, failovers included. Role chunks and pings do not stop the clock.",
            SECONDS,
            {f"p{percent}": CLIENTS.quantile(percent, "client_ttft_seconds") for percent in (50, 95, 99)},
        ),
        lines(
            "Time to first visible output (TTFV)",
            "Until the answer itself begins, after any reasoning: what a person waits for. From the start of the "
            "attempt that answered.",
            SECONDS,
            {f"p{percent}": UPSTREAMS.quantile(percent, "ttfv_seconds") for percent in (50, 95, 99)},
        ),
        lines(
            "Waits that never got a token",
            "As a share of streamed requests. The percentiles cannot show these: when this rises, they look better "
            "than things are.",
            SHARE,
            {"{{outcome}}": or_none(f"{abandoned} / scalar({waits(CLIENTS).all()})", "outcome")},
            stacked=True,
        ),
    ]
    judged = CLIENTS.rate("slo_requests_total", by="route, slo")
    thresholds = [
        lines(
            "First token in time",
            "The share of streamed requests with a token by then. One that never got a token is a miss, even after "
            "a caller's own 4xx, unless its client left before the threshold.",
            SHARE,
            {name: waits(CLIENTS).within(limit) for name, limit in [("300 ms", 0.3), ("500 ms", 0.5), ("1 s", 1)]},
        ).max(1),
        distribution(
            "TTFT distribution",
            "Two bands mean two populations: cache hits and misses, a slow region, or failovers.",
            SECONDS,
            CLIENTS.rate("client_ttft_seconds_bucket", by="le"),
        ),
        lines(
            "Misses of each route's objective",
            "Against the route's own `slo`. Above the dashed line, at 5%, it is not being met. Failed requests are "
            "misses too, callers' own 4xx included: Errors that reached applications gives their status.",
            SHARE,
            {"{{route}} {{slo}}": f"{CLIENTS.rate('slo_misses_total', by='route, slo')} / {judged}"},
            mark=0.05,
        ).no_value("No route has an slo"),
    ]
    return {"First token": [percentiles, thresholds]}


def speed() -> Rows:
    def duration(percent: int, stream: str) -> str:
        matchers = ('model!=""', 'outcome="ok"', f'stream="{stream}"')
        return UPSTREAMS.quantile(percent, "request_duration_seconds", *matchers)

    rates = [
        lines(
            "Speed",
            "Tokens a second within one stream, from its first output to its last. The tail is the slow end, p5.",
            SPEED,
            {f"p{percent}": UPSTREAMS.quantile(percent, "tokens_per_second") for percent in (50, 5)},
        ),
        distribution(
            "Speed distribution",
            "Each model usually makes a band of its own. A band that sinks is a model or an upstream slowing down.",
            SPEED,
            UPSTREAMS.rate("tokens_per_second_bucket", by="le"),
        ),
    ]
    times = [
        lines(
            "Longest pause in a stream",
            "The longest wait between two outputs of one answer. A good average speed can hide a stall.",
            SECONDS,
            {f"p{percent}": UPSTREAMS.quantile(percent, "max_token_gap_seconds") for percent in (50, 95, 99)},
        ),
        lines(
            "Total time",
            "Of successful inference calls, from the start of the attempt that answered. It grows with the answer.",
            SECONDS,
            {
                f"{name} p{percent}": duration(percent, stream)
                for name, stream in [("streamed", "true"), ("not streamed", "false")]
                for percent in (50, 95)
            },
        ),
    ]
    return {"Speed": [rates, times]}


def errors() -> Rows:
    endings = [
        lines(
            "Requests by outcome",
            "How requests ended for the application. An error inside a 200 is a stream_error.",
            REQUESTS,
            {"{{outcome}}": CALLS.rate("requests_total", by="outcome")},
            stacked=True,
        ),
        lines(
            "Errors that reached applications",
            "By the upstream that answered last. The Routing dashboard also shows those that a failover hid.",
            REQUESTS,
            {
                "{{upstream}} {{outcome}} {{status}}": or_none(
                    CALLS.rate("requests_total", 'outcome!~"ok|client_abort"', by="upstream, outcome, status"),
                    "outcome",
                )
            },
            stacked=True,
        ),
    ]
    finished = UPSTREAMS.rate("finish_reasons_total")
    invalid = f"{UPSTREAMS.rate('invalid_tool_calls_total')} / {UPSTREAMS.rate('tool_calls_total')}"
    quiet_trouble = [
        lines(
            "How long attempts waited in vain",
            "The median length of streamed attempts that ended with no token. Each delays a failover or an error.",
            SECONDS,
            {"{{outcome}}": or_none(UPSTREAMS.quantile(50, "abandoned_wait_seconds", by="outcome"), "outcome")},
        ),
        lines(
            "Client retries",
            "Requests that an SDK marked as a retry. The user has waited for the earlier tries too.",
            SHARE,
            {"retries": share(CALLS.rate("client_retries_total"), CALLS.rate("requests_total"))},
        ),
        lines(
            "Successful but spoiled",
            "Answers that hit the token limit or a content filter, as a share of answers, and tool calls whose "
            "arguments are not JSON, as a share of tool calls.",
            SHARE,
            {
                "cut at the limit": share(UPSTREAMS.rate("finish_reasons_total", 'finish_reason="length"'), finished),
                "filtered": share(UPSTREAMS.rate("finish_reasons_total", 'finish_reason="content_filter"'), finished),
                "invalid tool calls": or_none(invalid),
            },
        ),
    ]
    return {"Errors": [endings, quiet_trouble]}


def spending() -> Rows:
    prompt, output = CALLS.rate("input_tokens_total"), CALLS.rate("output_tokens_total")
    tokens = [
        lines(
            "Tokens",
            "Over all requests, counted when each ends. Input includes cached tokens, and output includes reasoning.",
            PER_SECOND,
            {"input": prompt, "output": output},
        ),
        lines(
            "What the tokens are",
            "Estimated counts come from providers that report none; `request_usage` asks them for exact ones.",
            SHARE,
            {
                "input from cache": share(CALLS.rate("cached_tokens_total"), prompt),
                "output that is reasoning": share(CALLS.rate("reasoning_tokens_total"), output),
                "output that is estimated": share(
                    CALLS.rate("output_tokens_total", 'token_source="estimated"'), output
                ),
            },
        ),
    ]
    cost = [
        lines(
            f"Cost per hour by {title}",
            "At the prices in the configuration. Attempts that failed or lost a hedge are not included.",
            DOLLARS,
            {legend: f"3600 * {CALLS.rate('cost_usd_total', by=by)}"},
            stacked=True,
        ).no_value("No model has prices")
        for title, by, legend in [("model", "model", "{{model}}"), ("route and app", "route, app", "{{route}} {{app}}")]
    ]
    return {"Tokens and cost": [tokens, cost]}
