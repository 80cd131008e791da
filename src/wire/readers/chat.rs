//! Chat Completions, and the older Completions.

use super::{Event, Kind, Label, Out, Str, Value, usage};

/// Which part of a choice to read. Some streams repeat the whole answer so far in `message`.
#[derive(Clone, Copy)]
pub enum Part {
    Delta,
    Message,
}

pub fn read(chunk: Value<'_>, part: Part, out: &mut Out<'_>) -> bool {
    let [choices, id, model, fingerprint, tier, object, usage, groq, time_info, timings, error, detail] = chunk.pick([
        "choices",
        "id",
        "model",
        "system_fingerprint",
        "service_tier",
        "object",
        "usage",
        "x_groq",
        "time_info",
        "timings",
        "error",
        "detail",
    ]);
    out.label(Label::Id, id);
    out.label(Label::Model, model);
    out.label(Label::Fingerprint, fingerprint);
    out.label(Label::ServiceTier, tier);
    for (place, choice) in (0..).zip(choices.items()) {
        read_choice(choice, place, part, out);
    }
    let [groq_usage, groq_error] = groq.pick(["usage", "error"]);
    let usage = if usage.is_object() { usage } else { groq_usage };
    if usage.is_object() || time_info.is_object() || timings.is_object() {
        out.send(Event::Usage(usage::openai(usage).over(usage::times(time_info)).over(usage::llama_cpp(timings))));
    }
    if out.error(error) || out.error(groq_error) {
        return true;
    }
    // Mistral's errors are a `detail`; vLLM's have been an `object` of that name.
    choices.is_array() || out.error(detail) || (object.str().escaped() == b"error" && out.error(chunk))
}

fn read_choice(choice: Value<'_>, place: u32, part: Part, out: &mut Out<'_>) {
    let [index, delta, message, text, finish_reason, error] =
        choice.pick(["index", "delta", "message", "text", "finish_reason", "error"]);
    let index = index.count().unwrap_or(place);
    match part {
        Part::Message if message.is_object() => read_message(message, index, out),
        _ if delta.is_object() => read_message(delta, index, out),
        _ => _ = out.output(Kind::Text, index, text.str()),
    }
    out.finish(index, finish_reason.str());
    out.error(error);
}

fn read_message(message: Value<'_>, choice: u32, out: &mut Out<'_>) {
    let [content, reasoning_content, reasoning, details, refusal, tool_calls, function_call, audio, images] = message
        .pick([
            "content",
            "reasoning_content",
            "reasoning",
            "reasoning_details",
            "refusal",
            "tool_calls",
            "function_call",
            "audio",
            "images",
        ]);
    read_reasoning(reasoning_content.str().or(reasoning.str()), details, choice, out);
    out.output(Kind::Text, choice, content.str());
    for part in content.items() {
        let [text, thinking] = part.pick(["text", "thinking"]);
        out.output(Kind::Reasoning, choice, thinking.str());
        for thought in thinking.items() {
            out.output(Kind::Reasoning, choice, thought.get("text").str());
        }
        out.output(Kind::Text, choice, text.str());
    }
    out.output(Kind::Text, choice, refusal.str());
    for (place, call) in (0..).zip(tool_calls.items()) {
        let [index, id, function, custom] = call.pick(["index", "id", "function", "custom"]);
        let index = index.count().unwrap_or(place);
        read_function(function, choice, index, id, out);
        let [name, input] = custom.pick(["name", "input"]);
        out.tool_call(choice, index, id, name.str());
        out.output(Kind::ToolInput, choice, input.str());
    }
    read_function(function_call, choice, 0, Value::default(), out);
    let [transcript, sound] = audio.pick(["transcript", "data"]);
    out.output(Kind::Text, choice, transcript.str());
    out.output(Kind::Media, choice, sound.str());
    for image in images.items() {
        out.output(Kind::Media, choice, image.get("image_url").get("url").str());
    }
}

/// `details` usually repeats `plain`, but can be the only carrier, and alone tells a summary from the real thing.
fn read_reasoning(plain: Str<'_>, details: Value<'_>, choice: u32, out: &mut Out<'_>) {
    let mut has_text = false;
    for detail in details.items() {
        let [text, summary, encrypted] = detail.pick(["text", "summary", "data"]);
        has_text |= out.output(Kind::Reasoning, choice, text.str()) || out.output(Kind::Summary, choice, summary.str());
        if encrypted.is_set() {
            out.send(Event::Reasoned);
        }
    }
    if !has_text {
        out.output(Kind::Reasoning, choice, plain);
    }
}

fn read_function(function: Value<'_>, choice: u32, index: u32, id: Value<'_>, out: &mut Out<'_>) {
    if function.is_object() {
        let [name, arguments] = function.pick(["name", "arguments"]);
        out.tool_call(choice, index, id, name.str());
        out.arguments(choice, index, arguments);
    }
}
