"""Where does traffic go, why, and is the proxy itself well?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from board import Rows, board
from panels import ANY_IS_BAD, COUNT, PER_SECOND, REQUESTS, SECONDS, SHARE, TIMES, figure, lines, states
from promql import Source, le, or_none, total

CALLS = Source(("route", "upstream", "model"))
PAIRS = Source(("upstream", "model"))
UPSTREAMS = Source(("upstream",))
REPLICAS = Source(())
INFERENCE = 'model!=""'


def build() -> Dashboard:
    description = "Where requests go and why, the health of upstreams, and the proxy's own load."
    rows = summary() | choices() | recovery() | predictions() | proxy()
    return board("routing", description, ["route", "upstream", "model"], rows)


def summary() -> Rows:
    def upstreams_with(gauge: str) -> str:
        return total(f"max by (upstream) ({UPSTREAMS.select(gauge)})")

    line = [
        figure("Replicas", "Processes that are being scraped.", COUNT, f"count({REPLICAS.select('build_info')})"),
        figure("In flight", "Open requests, on all replicas.", COUNT, total(REPLICAS.select("requests_in_flight"))),
        figure(
            "Ejected",
            "Upstreams that some replica has taken out of use after failures.",
            COUNT,
            upstreams_with("upstream_ejected"),
            ANY_IS_BAD,
        ),
        figure(
            "Rate-limited",
            "Upstreams whose rate limit is being waited out.",
            COUNT,
            upstreams_with("upstream_cooling_down"),
            [(None, "green"), (1, "orange")],
        ),
        figure(
            "Failed reloads",
            "Replicas that run an older configuration because the last reload failed. Their logs name the line.",
            COUNT,
            total(f"1 - {REPLICAS.select('config_last_reload_successful')}"),
            ANY_IS_BAD,
        ),
        figure(
            "Cut off from Redis",
            "Replicas that cannot reach the store in `[cluster]`. They serve on, without sharing what they learn.",
            COUNT,
            or_none(total(f"1 - {REPLICAS.select('cluster_up')}")),
            ANY_IS_BAD,
        ),
    ]
    return {"Now": [line]}


def choices() -> Rows:
    # The whole leaves out the filter on upstream, or a single upstream would always have 100%.
    whole = Source(("route", "model")).rate("requests_total", INFERENCE, 'upstream!=""')
    answered = CALLS.rate("requests_total", INFERENCE, 'upstream!=""', by="upstream")
    reasons = CALLS.rate("attempts_total", INFERENCE, by="reason")
    where = [
        lines(
            "Share of requests",
            "By the upstream that answered. Traffic should leave an upstream as its TTFT rises, and come back after.",
            SHARE,
            {"{{upstream}}": f"{answered} / scalar({whole})"},
            stacked=True,
        ).max(1),
        lines(
            "Why attempts went where they did",
            "best: predicted fastest. explore: keeps estimates fresh. affinity: a warm prompt cache. pinned: stored "
            "state. only: no choice. failover, fallback, hedge and reconnect are further tries.",
            SHARE,
            {"{{reason}}": f"{reasons} / scalar({CALLS.rate('attempts_total', INFERENCE)})"},
            stacked=True,
        ).max(1),
    ]
    what_it_sees = [
        lines(
            "TTFT p50 by upstream",
            "What the shares should follow. Pick one model, or this compares the upstreams' mixes.",
            SECONDS,
            {"{{upstream}}": PAIRS.quantile(50, "ttft_seconds", by="upstream")},
        ),
        lines(
            "In flight by upstream",
            "Open attempts on all replicas. A climb at a steady rate of requests means that answers are taking longer.",
            COUNT,
            {"{{upstream}}": total(UPSTREAMS.select("upstream_in_flight"), "upstream")},
        ),
    ]
    return {"Choices": [where, what_it_sees]}


def recovery() -> Rows:
    def ever(gauge: str) -> str:
        return f"max by (upstream) (max_over_time({UPSTREAMS.select(gauge)}[$__rate_interval]))"

    health = [
        states(
            "Health",
            "The worst state on any replica. An ejected upstream gets single trial requests until one succeeds.",
            "{{upstream}}",
            f"2 * {ever('upstream_ejected')} > 0 or {ever('upstream_cooling_down')}",
            [("In use", "green"), ("Rate-limited", "orange"), ("Ejected", "red")],
        ),
        lines(
            "Failed attempts",
            "Including those that a failover hid from the application.",
            REQUESTS,
            {
                "{{upstream}} {{outcome}} {{status}}": or_none(
                    CALLS.failures("attempts_total", by="upstream, outcome, status"), "outcome"
                )
            },
            stacked=True,
        ),
    ]

    def tries(reason: str, *matchers: str) -> str:
        return or_none(CALLS.rate("attempts_total", f'reason=~"{reason}"', *matchers))

    further_tries = [
        lines(
            "Failovers",
            "Further tries after a failure, and those that saved their request. Retries have a budget of 20% of "
            "requests, so failures beyond that reach applications.",
            REQUESTS,
            {"tried": tries("failover|fallback"), "succeeded": tries("failover|fallback", 'outcome="ok"')},
        ),
        lines(
            "Hedges",
            "Second attempts raced against a late first token. Each can be billed, so they should often win.",
            REQUESTS,
            {"sent": tries("hedge"), "won": tries("hedge", 'outcome="ok"')},
        ),
        lines(
            "Probes",
            "Small requests to upstreams that have no traffic, where they are turned on. They are in no other panel.",
            REQUESTS,
            {"{{upstream}} {{outcome}}": or_none(PAIRS.rate("probes_total", by="upstream, outcome"), "outcome")},
        ),
    ]
    return {"Health and recovery": [health, further_tries]}


def predictions() -> Rows:
    low, high = (PAIRS.rate("wait_prediction_ratio_bucket", le(bound), by="upstream") for bound in (0.8, 1.25))
    line = [
        lines(
            "Prediction error",
            "Real wait ÷ predicted wait. The median should stay near the dashed line; the spread is mostly the "
            "providers' own noise.",
            TIMES,
            {f"p{percent}": PAIRS.quantile(percent, "wait_prediction_ratio") for percent in (10, 50, 90)},
            mark=1,
        ),
        lines(
            "Predictions that were close",
            "Attempts whose wait was 0.8 to 1.25 times the predicted one. A drop means that an upstream has changed.",
            SHARE,
            {"{{upstream}}": f"({high} - {low}) / {PAIRS.rate('wait_prediction_ratio_count', by='upstream')}"},
        ).max(1),
    ]
    dialling = [
        lines(
            "New connections",
            "An attempt on a new connection waits for DNS, TCP and TLS first.",
            PER_SECOND,
            {"{{upstream}}": UPSTREAMS.rate("upstream_dial_seconds_count", 'phase="tcp"', by="upstream")},
        ),
        lines(
            "Dialling p95",
            "The time to open a connection, by phase.",
            SECONDS,
            {"{{upstream}} {{phase}}": UPSTREAMS.quantile(95, "upstream_dial_seconds", by="upstream, phase")},
        ),
    ]
    return {"Predictions and connections": [line, dialling]}


def proxy() -> Rows:
    def by_replica(query: str) -> dict[str, str]:
        return {"{{instance}}": query}

    select = REPLICAS.select
    load = [
        lines(
            "Event loop lag p99",
            "How long work waits. Measured times and tokens are late by as much: above the line, add workers or "
            "replicas, or raise the CPU limit.",
            SECONDS,
            by_replica(REPLICAS.quantile(99, "event_loop_lag_seconds", by="instance")),
            mark=0.02,
        ),
        lines(
            "CPU",
            "100% is one core. A replica can use about one for each worker.",
            SHARE,
            by_replica(REPLICAS.rate("process_cpu_seconds_total", by="instance") + ours()),
        ),
        lines(
            "Memory",
            "Resident. It follows the open streams and the prompts being held.",
            "bytes",
            by_replica(select("process_resident_memory_bytes") + ours()),
        ),
    ]
    limits = [
        lines(
            "Open requests and connections",
            "From clients. Long-lived connections can leave replicas uneven behind a load balancer.",
            COUNT,
            {
                "{{instance}} requests": select("requests_in_flight"),
                "{{instance}} connections": select("open_client_connections"),
            },
        ),
        lines(
            "Limits in use",
            "On the fullest replica. With no descriptors left, connections fail. With no model labels left, new models "
            "are counted as `other`.",
            SHARE,
            {
                "file descriptors": f"max({select('process_open_fds')} / {select('process_max_fds')}{ours()})",
                "model labels": f"max({select('labelled_models')} / {select('labelled_models_limit')})",
            },
        ).max(1),
        lines(
            "Dropped, skipped and refused",
            "All should be zero. Dropped records and skipped measurements cost data, never a request.",
            PER_SECOND,
            {
                "dropped by {{sink}}": or_none(REPLICAS.rate("dropped_records_total", by="sink"), "sink"),
                "skipped: {{reason}}": or_none(REPLICAS.rate("skipped_measurements_total", by="reason"), "reason"),
                "refused: {{reason}}": or_none(REPLICAS.rate("refused_connections_total", by="reason"), "reason"),
            },
        ),
    ]
    return {"The proxy itself": [load, limits]}


def ours() -> str:
    """Every exporter has the `process_` metrics."""
    return f" and on (instance) {REPLICAS.select('build_info')}"
