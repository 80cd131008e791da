"""The queries' building blocks. Each sums counters or buckets over replicas before it divides or ranks."""

from dataclasses import dataclass, replace

# An attempt that was called off says nothing about thresholds that it had not yet reached.
CALLED_OFF = 'outcome=~"client_abort|cancelled"'
# Failures that are not the caller's own doing. prometheus/rules.yml has the same three.
FAILURES = (
    'outcome=~"stream_error|truncated|timeout|unreachable|shutdown"',
    'outcome="http_error", status=~"401|403|408|429|5.."',
    'outcome="rejected", status=~"5.."',
)


@dataclass(frozen=True)
class Source:
    """The series that a set of dashboard variables selects, over one window."""

    variables: tuple[str, ...]
    window: str = "$__rate_interval"
    offset: str = ""

    def over(self, window: str) -> "Source":
        return replace(self, window=window)

    def last_week(self) -> "Source":
        return replace(self, offset=" offset 1w")

    def select(self, metric: str, *matchers: str) -> str:
        filters = [f'{variable}=~"${variable}"' for variable in ("job", *self.variables)]
        name = metric if metric.startswith("process_") else f"firstlight_{metric}"
        return f"{name}{{{', '.join([*filters, *matchers])}}}"

    def each_rate(self, metric: str, *matchers: str) -> str:
        return f"rate({self.select(metric, *matchers)}[{self.window}]{self.offset})"

    def rate(self, metric: str, *matchers: str, by: str = "") -> str:
        return total(self.each_rate(metric, *matchers), by)

    def increase(self, metric: str, *matchers: str, by: str = "") -> str:
        return total(f"increase({self.select(metric, *matchers)}[{self.window}]{self.offset})", by)

    def quantile(self, percent: int, histogram: str, *matchers: str, by: str = "") -> str:
        buckets = self.rate(f"{histogram}_bucket", *matchers, by=f"le, {by}" if by else "le")
        return f"histogram_quantile({percent / 100}, {buckets})"

    def failures(self, metric: str, by: str = "") -> str:
        """Of inference calls: no user waits for a list of models."""
        return total(" or ".join(self.each_rate(metric, 'model!=""', failure) for failure in FAILURES), by)

    def failed_share(self, metric: str, by: str = "") -> str:
        return share(self.failures(metric, by), self.rate(metric, 'model!=""', by=by))


@dataclass(frozen=True)
class Waits:
    """Streamed waits of both kinds, with and without a token: a client's, or an attempt's."""

    source: Source
    answered: str
    abandoned: str

    def all(self, by: str = "") -> str:
        kinds = (self.source.each_rate(f"{kind}_count") for kind in (self.answered, self.abandoned))
        return total(" or ".join(kinds), by)

    def without_token(self, *matchers: str, by: str = "") -> str:
        return share(self.source.rate(f"{self.abandoned}_count", *matchers, by=by), self.all(by))

    def within(self, seconds: float, by: str = "") -> str:
        """The share with a token in time. No token is a miss, unless the wait was called off before the threshold."""
        each, rate = self.source.each_rate, self.source.rate
        answered, abandoned = f"{self.answered}_count", f"{self.abandoned}_count"
        called_off_early = each(f"{self.abandoned}_bucket", CALLED_OFF, le(seconds))
        # `or` keeps the first series with given labels, so the last term adds only the other outcomes.
        judged = f"{each(answered)} or ({each(abandoned)} - ignoring (le) {called_off_early}) or {each(abandoned)}"
        # Zero only where nothing got a token: buckets that lack this bound give no data, not a false zero.
        none_answered = f"0 * {rate(abandoned, by=by)} unless {rate(answered, by=by)}"
        return f"({rate(f'{self.answered}_bucket', le(seconds), by=by)} or ({none_answered})) / {total(judged, by)}"


def le(bound: float) -> str:
    """Prometheus 3 stores the bound 1 as 1.0."""
    return f'le=~"{bound:g}([.]0)?"' if bound == int(bound) else f'le="{bound}"'


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def share(part: str, whole: str) -> str:
    """A part that has never happened has no series, and is zero."""
    return f"({part} or 0 * {whole}) / {whole}"


def or_none(expression: str, label: str = "") -> str:
    """A zero where nothing has ever happened, so that a healthy panel does not look broken."""
    zero = f'label_replace(vector(0), "{label}", "none", "", "")' if label else "vector(0)"
    return f"{expression} or on () {zero}"
