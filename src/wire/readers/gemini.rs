//! Gemini's `generateContent`, whose events have the shape of whole answers.

use super::{Event, Kind, Label, Out, Value, usage};

pub fn read(response: Value<'_>, out: &mut Out<'_>) -> bool {
    let [candidates, id, model, usage, feedback, error] =
        response.pick(["candidates", "responseId", "modelVersion", "usageMetadata", "promptFeedback", "error"]);
    out.label(Label::Id, id);
    out.label(Label::Model, model);
    for (place, candidate) in (0..).zip(candidates.items()) {
        let [index, content, finish_reason] = candidate.pick(["index", "content", "finishReason"]);
        let choice = index.count().unwrap_or(place);
        for part in content.get("parts").items() {
            read_part(part, choice, out);
        }
        out.finish(choice, finish_reason.str());
    }
    if usage.is_object() {
        out.send(Event::Usage(usage::gemini(usage)));
    }
    // A blocked prompt gets no candidate, and that is the whole answer.
    out.finish(0, feedback.get("blockReason").str());
    out.error(error) || candidates.is_array() || usage.is_object() || feedback.is_object()
}

fn read_part(part: Value<'_>, choice: u32, out: &mut Out<'_>) {
    let [text, thought, call, code, media] =
        part.pick(["text", "thought", "functionCall", "executableCode", "inlineData"]);
    if thought.is_true() {
        out.output(Kind::Summary, choice, text.str());
        return;
    }
    out.output(Kind::Text, choice, text.str());
    let [id, name, arguments] = call.pick(["id", "name", "args"]);
    out.tool_call(choice, 0, id, name.str());
    out.arguments(choice, 0, arguments);
    out.output(Kind::ToolInput, choice, code.get("code").str());
    out.output(Kind::Media, choice, media.get("data").str());
}
