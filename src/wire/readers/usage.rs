//! Every provider's token counts and timings, brought to one convention.

use super::{Event, Label, Out, Value};
use crate::wire::Usage;

/// The `usage` of Chat Completions, Completions, Responses and embeddings.
pub fn openai(usage: Value<'_>) -> Usage {
    let (mut counts, mut total) = (Usage::default(), None);
    for (key, value) in usage.fields() {
        match key.escaped() {
            b"prompt_tokens" | b"input_tokens" => keep_larger(&mut counts.input, value),
            b"completion_tokens" | b"output_tokens" => keep_larger(&mut counts.output, value),
            b"total_tokens" => total = value.count(),
            b"cached_tokens" | b"prompt_cache_hit_tokens" | b"cache_read_input_tokens" | b"num_cached_tokens" => {
                keep_larger(&mut counts.cached, value);
            }
            b"cache_creation_input_tokens" => keep_larger(&mut counts.cache_write, value),
            b"reasoning_tokens" => keep_larger(&mut counts.reasoning, value),
            b"prompt_tokens_details" | b"input_tokens_details" => {
                let [cached, written, created] =
                    value.pick(["cached_tokens", "cache_write_tokens", "cache_creation_input_tokens"]);
                keep_larger(&mut counts.cached, cached);
                keep_larger(&mut counts.cache_write, written);
                keep_larger(&mut counts.cache_write, created);
            }
            b"completion_tokens_details" | b"output_tokens_details" => {
                keep_larger(&mut counts.reasoning, value.get("reasoning_tokens"));
            }
            b"cost" => counts.cost_usd = value.number().or_else(|| value.get("total_cost").number()),
            b"queue_time" => counts.queue_ms = seconds_as_ms(value),
            b"prompt_time" => counts.prefill_ms = seconds_as_ms(value),
            _ => {}
        }
    }
    // No real request has no input: such an object only holds the place of the one to come.
    if counts.input.unwrap_or(0) == 0 && counts.output.unwrap_or(0) == 0 {
        return Usage { input: total.filter(|&total| total > 0), ..Usage::default() };
    }
    include_what_was_billed_apart(counts, total)
}

/// Anthropic's `usage`.
pub fn messages(usage: Value<'_>) -> Usage {
    let [input, cached, written, output, details] = usage.pick([
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens",
        "output_tokens_details",
    ]);
    // Compatible servers send a zero where they do not know the input yet, or any more.
    let is_known = input.is_set() || cached.is_set() || written.is_set();
    let known = |value: Value<'_>| value.count().filter(|_| is_known);
    Usage {
        input: known(input),
        input_excludes_cache: true,
        cached: known(cached),
        cache_write: known(written),
        output: output.count(),
        reasoning: details.get("thinking_tokens").count(),
        ..Usage::default()
    }
}

/// Gemini's `usageMetadata`.
pub fn gemini(usage: Value<'_>) -> Usage {
    let [prompt, tool_results, cached, candidates, thoughts] = usage
        .pick([
            "promptTokenCount",
            "toolUsePromptTokenCount",
            "cachedContentTokenCount",
            "candidatesTokenCount",
            "thoughtsTokenCount",
        ])
        .map(Value::count);
    let sum = |a: Option<u32>, b: Option<u32>| a.or(b).map(|_| a.unwrap_or(0).saturating_add(b.unwrap_or(0)));
    Usage {
        input: sum(prompt, tool_results),
        cached,
        output: sum(candidates, thoughts),
        reasoning: thoughts,
        ..Usage::default()
    }
}

/// Cerebras's `time_info`.
pub fn times(time_info: Value<'_>) -> Usage {
    let [queue_ms, prefill_ms] = time_info.pick(["queue_time", "prompt_time"]).map(seconds_as_ms);
    Usage { queue_ms, prefill_ms, ..Usage::default() }
}

/// llama.cpp's `timings`, which has exact counts even where usage was not asked for.
pub fn llama_cpp(timings: Value<'_>) -> Usage {
    let [cached, evaluated, predicted, prompt_ms] = timings.pick(["cache_n", "prompt_n", "predicted_n", "prompt_ms"]);
    Usage {
        input: evaluated.count(),
        input_excludes_cache: true,
        cached: cached.count(),
        output: predicted.count(),
        prefill_ms: prompt_ms.number(),
        ..Usage::default()
    }
}

pub fn read_embeddings(answer: Value<'_>, out: &mut Out<'_>) -> bool {
    let [data, one, many, model, usage, metadata, error] =
        answer.pick(["data", "embedding", "embeddings", "model", "usage", "usageMetadata", "error"]);
    out.label(Label::Model, model);
    let usage = Usage { output: None, ..openai(usage).over(gemini(metadata)) };
    out.send(Event::Usage(usage));
    out.error(error) || usage.input.is_some() || data.is_array() || one.is_set() || many.is_set()
}

/// Most providers count reasoning in the output and the cache in the input. The total shows those that do not.
fn include_what_was_billed_apart(mut counts: Usage, total: Option<u32>) -> Usage {
    let (Some(input), Some(output)) = (counts.input, counts.output) else { return counts };
    let unexplained = total.unwrap_or(0).saturating_sub(input).saturating_sub(output);
    let cache = counts.cached.unwrap_or(0).saturating_add(counts.cache_write.unwrap_or(0));
    let reasoning = counts.reasoning.unwrap_or(0);
    let apart = match unexplained {
        // Counts of reasoning are made apart from the bill, and overshoot it slightly.
        0 if reasoning > output.saturating_add(output / 4 + 4) => reasoning,
        0 => 0,
        _ if unexplained == reasoning => reasoning,
        _ if unexplained == cache => {
            counts.input_excludes_cache = true;
            0
        }
        _ if reasoning == 0 => {
            counts.reasoning = Some(unexplained);
            unexplained
        }
        _ if reasoning > output => reasoning,
        _ => 0,
    };
    counts.output = Some(output.saturating_add(apart));
    counts
}

/// A count can stand in several places, of which some are always zero.
fn keep_larger(count: &mut Option<u32>, value: Value<'_>) {
    *count = value.count().max(*count);
}

fn seconds_as_ms(seconds: Value<'_>) -> Option<f64> {
    seconds.number().map(|seconds| seconds * 1e3)
}
