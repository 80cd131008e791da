//! Anthropic's Messages API.

use super::{Event, Kind, Label, Out, Value, usage};

pub fn event(event: Value<'_>, out: &mut Out<'_>) -> bool {
    let [kind, index, delta, block, message, usage, error] =
        event.pick(["type", "index", "delta", "content_block", "message", "usage", "error"]);
    let index = index.count().unwrap_or(0);
    match kind.str().escaped() {
        b"content_block_delta" => {
            let [text, thinking, arguments] = delta.pick(["text", "thinking", "partial_json"]);
            out.output(Kind::Reasoning, 0, thinking.str());
            out.output(Kind::Text, 0, text.str());
            out.output(Kind::Arguments(index), 0, arguments.str());
        }
        b"content_block_start" => read_block(block, index, out),
        b"message_start" => _ = whole(message, out),
        b"message_delta" => {
            read_usage(usage, out);
            out.finish(0, delta.get("stop_reason").str());
        }
        b"message_stop" => out.send(Event::End),
        b"content_block_stop" | b"ping" => {}
        b"error" => out.fail(error),
        _ => return out.error(error),
    }
    true
}

pub fn whole(message: Value<'_>, out: &mut Out<'_>) -> bool {
    let [id, model, content, stop_reason, usage, error] =
        message.pick(["id", "model", "content", "stop_reason", "usage", "error"]);
    out.label(Label::Id, id);
    out.label(Label::Model, model);
    for (index, block) in (0..).zip(content.items()) {
        read_block(block, index, out);
    }
    read_usage(usage, out);
    out.finish(0, stop_reason.str());
    out.error(error) || content.is_array() || usage.is_object()
}

fn read_block(block: Value<'_>, index: u32, out: &mut Out<'_>) {
    let [kind, text, thinking, id, name, input] = block.pick(["type", "text", "thinking", "id", "name", "input"]);
    match kind.str().escaped() {
        b"text" => _ = out.output(Kind::Text, 0, text.str()),
        b"thinking" | b"redacted_thinking" => {
            out.send(Event::Reasoned);
            out.output(Kind::Reasoning, 0, thinking.str());
        }
        b"tool_use" => {
            out.tool_call(0, index, id, name.str());
            out.arguments(0, index, input);
        }
        // The provider runs these itself.
        b"server_tool_use" | b"mcp_tool_use" => _ = out.output(Kind::ToolName, 0, name.str()),
        _ => {}
    }
}

fn read_usage(usage: Value<'_>, out: &mut Out<'_>) {
    if usage.is_object() {
        out.label(Label::ServiceTier, usage.get("service_tier"));
        out.send(Event::Usage(usage::messages(usage)));
    }
}
