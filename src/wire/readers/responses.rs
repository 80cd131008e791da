//! The Responses API.

use super::{Event, Kind, Label, Out, Value, usage};

/// What has come in deltas. A finished item repeats that, but is the only carrier where a server sends no deltas.
#[derive(Default)]
pub struct Streamed {
    text: bool,
    name: bool,
    arguments: bool,
}

pub fn event(event: Value<'_>, streamed: &mut Streamed, out: &mut Out<'_>) -> bool {
    let [kind, delta, index, item, response, image, error] =
        event.pick(["type", "delta", "output_index", "item", "response", "partial_image_b64", "error"]);
    let Some(name) = kind.str().escaped().strip_prefix(b"response.") else {
        return out.error(error) || (kind.str().escaped() == b"error" && out.error(event));
    };
    let index = index.count().unwrap_or(0);
    let mut output = |kind| out.output(kind, 0, delta.str());
    match name {
        b"output_text.delta" | b"refusal.delta" | b"audio.transcript.delta" | b"output_audio_transcript.delta" => {
            streamed.text |= output(Kind::Text);
        }
        b"reasoning_text.delta" | b"reasoning.delta" => _ = output(Kind::Reasoning),
        b"reasoning_summary_text.delta" | b"reasoning_summary.delta" => _ = output(Kind::Summary),
        b"function_call_arguments.delta" => streamed.arguments |= output(Kind::Arguments(index)),
        b"custom_tool_call_input.delta" => streamed.arguments |= output(Kind::ToolInput),
        b"mcp_call_arguments.delta"
        | b"code_interpreter_call_code.delta"
        | b"shell_call_command.delta"
        | b"apply_patch_call_operation_diff.delta" => _ = output(Kind::ToolInput),
        b"audio.delta" | b"output_audio.delta" => _ = output(Kind::Media),
        b"image_generation_call.partial_image" => _ = out.output(Kind::Media, 0, image.str()),
        b"output_item.added" => streamed.name |= begin_item(item, index, out),
        b"output_item.done" => end_item(item, index, streamed, out),
        b"created" | b"queued" | b"in_progress" => _ = read_response(response, None, out),
        b"completed" | b"incomplete" | b"cancelled" | b"done" => {
            read_response(response, None, out);
            out.send(Event::End);
        }
        b"failed" | b"error" => {
            read_response(response, None, out);
            out.fail(event);
            out.send(Event::End);
        }
        _ => {}
    }
    out.error(error);
    true
}

pub fn whole(response: Value<'_>, out: &mut Out<'_>) -> bool {
    read_response(response, Some(&Streamed::default()), out)
}

/// Its items are read too, given what of them was `streamed`.
fn read_response(response: Value<'_>, streamed: Option<&Streamed>, out: &mut Out<'_>) -> bool {
    let [id, conversation, model, tier, status, incomplete, output, usage, error] = response.pick([
        "id",
        "conversation",
        "model",
        "service_tier",
        "status",
        "incomplete_details",
        "output",
        "usage",
        "error",
    ]);
    out.label(Label::Id, id);
    out.label(Label::Conversation, if conversation.is_object() { conversation.get("id") } else { conversation });
    out.label(Label::Model, model);
    out.label(Label::ServiceTier, tier);
    if let Some(streamed) = streamed {
        for (index, item) in (0..).zip(output.items()) {
            end_item(item, index, streamed, out);
        }
    }
    if usage.is_object() {
        out.send(Event::Usage(usage::openai(usage)));
    }
    match status.str().escaped() {
        b"queued" | b"in_progress" => return false,
        b"failed" => out.fail(error),
        _ => out.finish(0, incomplete.get("reason").str().or(status.str())),
    }
    out.error(error) || output.is_array() || usage.is_object()
}

/// Returns whether it is a call that the application must run.
fn begin_item(item: Value<'_>, index: u32, out: &mut Out<'_>) -> bool {
    let [kind, id, name] = item.pick(["type", "call_id", "name"]);
    match kind.str().escaped() {
        b"function_call" | b"custom_tool_call" => {
            out.tool_call(0, index, id, name.str());
            return name.is_set();
        }
        b"computer_call" | b"local_shell_call" | b"shell_call" | b"apply_patch_call" => {
            out.tool_call(0, index, id, kind.str());
            return true;
        }
        b"mcp_call" => _ = out.output(Kind::ToolName, 0, name.str()),
        b"reasoning" => out.send(Event::Reasoned),
        _ => {}
    }
    false
}

fn end_item(item: Value<'_>, index: u32, streamed: &Streamed, out: &mut Out<'_>) {
    let [kind, content, arguments, input] = item.pick(["type", "content", "arguments", "input"]);
    if !streamed.name && kind.str().escaped() != b"mcp_call" {
        begin_item(item, index, out);
    }
    match kind.str().escaped() {
        b"message" if !streamed.text => {
            for part in content.items() {
                let [text, refusal] = part.pick(["text", "refusal"]);
                out.output(Kind::Text, 0, text.str().or(refusal.str()));
            }
        }
        b"function_call" if !streamed.arguments => out.arguments(0, index, arguments),
        b"custom_tool_call" if !streamed.arguments => _ = out.output(Kind::ToolInput, 0, input.str()),
        _ => {}
    }
}
