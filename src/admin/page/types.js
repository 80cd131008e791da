// The admin port's JSON, as far as the page reads it.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} base_url
 * @property {boolean} simulated
 * @property {boolean} history
 * @property {string | null} history_error
 * @property {number} unstored_requests
 * @property {string[]} upstreams
 * @property {string | null} last_request
 */

/** @typedef {{value: number, low: number | null, high: number | null, thin: boolean} | null} Estimate */
/** @typedef {[median: Estimate, tail: Estimate, far: Estimate]} Percentiles */
/** @typedef {"ttft_ms" | "ttfv_ms" | "tps"} Figure */

/**
 * @typedef {Record<Figure | "e2e_ms", Percentiles>
 *   & Record<"requests" | "errors" | "streamed" | "no_token" | "retried" | "hedged" | "estimated", number>
 *   & Record<"error_rate", number | null>
 *   & {cost_per_success_usd: Estimate}} Figures
 */

/** @typedef {Figures & {model: string | null, upstream: string}} Row */
/** @typedef {{p50: number, thin: boolean, tail: number | null} | null} Spread */
/** @typedef {Record<Figure, Spread> & Record<"attempts" | "errors" | "no_token" | "estimated", number>} Point */
/** @typedef {{prompt_tokens: number, ttft_ms: number, cached: boolean}} Dot */

/**
 * @typedef {object} Series
 * @property {string | null} name
 * @property {(Point | null)[]} points
 * @property {Record<Figure, {from: number, to: number, count: number}[]>} histograms
 * @property {Dot[]} dots
 * @property {Dot[]} prompt_medians
 */

/**
 * @typedef {object} Overview
 * @property {string} since
 * @property {string} until
 * @property {boolean} complete
 * @property {Record<"model" | "upstream" | "route" | "app", string[]>} choices
 * @property {Figures} total
 * @property {number | null} cost_usd
 * @property {Row[]} leaderboard
 * @property {number} step_ms
 * @property {string[]} times
 * @property {{upstream: string, attempts: number[], reasons: Record<string, number>}[]} traffic
 * @property {"model" | "upstream"} by
 * @property {Series[]} series
 * @property {number} series_left_out
 */

/**
 * @typedef {Record<"upstream" | "reason" | "outcome", string>
 *   & Record<"start_ms" | "e2e_ms", number>
 *   & Record<"status" | "predicted_ms" | "dns_ms" | "tcp_ms" | "tls_ms" | "ttft_ms" | "ttfv_ms", number | null>} Attempt
 */

/**
 * @typedef {Record<"id" | "time" | "api" | "outcome", string>
 *   & Record<"route" | "app" | "trace_id" | "model" | "upstream" | "served_model" | "provider_request_id", string | null>
 *   & Record<"finish_reason" | "token_source", string | null>
 *   & Record<"status" | "ttft_ms" | "ttfv_ms" | "e2e_ms" | "max_gap_ms" | "tps" | "cost_usd", number | null>
 *   & Record<`${"input" | "cached" | "output" | "reasoning"}_tokens` | "tool_calls" | "invalid_tool_calls", number | null>
 *   & {stream: boolean, attempts: Attempt[]}} RequestRecord
 */

/**
 * @typedef {Record<"prompt_tokens" | "samples" | "failure_rate", number>
 *   & Record<Figure | "e2e_ms" | "age_ms" | "doubt", number | null>
 *   & {model: string | null, stream: boolean}} Prediction
 */

/**
 * @typedef {Record<"share" | "available_in_ms" | "max_in_flight", number | null>
 *   & {name: string, fallback: boolean, in_flight: number, predictions: Prediction[]}
 *   & {health: "healthy" | "full" | "cooling_down" | "trial" | "ejected"}} Member
 */

/**
 * @typedef {object} Route
 * @property {string} name
 * @property {"ttft" | "ttfv" | "e2e" | "tps" | "cost" | "order"} objective
 * @property {number} retries_left
 * @property {number | null} hedges_left
 * @property {Member[]} upstreams
 */

export {};
