//! One JSON event, or one whole answer, to neutral events. Each API has one reader for both.
//!
//! Readers test for a value that says something, never for a key: providers send empty strings and nulls freely.

mod chat;
mod gemini;
mod messages;
mod responses;
mod usage;

use super::error::refusal;
use super::json::Value;
use super::{Api, Event, Kind, Label, Output, Sink, Str, Usage};

pub struct Reader {
    api: Api,
    responses: responses::Streamed,
    /// Whether anything so far had the shape of this API.
    pub has_understood: bool,
}

impl Reader {
    pub fn new(api: Api) -> Self {
        Self { api, responses: responses::Streamed::default(), has_understood: false }
    }

    /// Reads one event of a stream.
    pub fn event(&mut self, event: Value<'_>, sink: &mut dyn Sink) {
        let out = &mut Out(sink);
        self.has_understood |= match self.api {
            Api::Chat | Api::Completions => chat::read(event, chat::Part::Delta, out),
            Api::Responses => responses::event(event, &mut self.responses, out),
            Api::Messages => messages::event(event, out),
            Api::Gemini => gemini::read(event, out),
            Api::Embeddings | Api::Other => false,
        };
    }

    /// Reads an answer that was not streamed. Its text is of use only for an estimate, so it is told only if needed.
    pub fn whole(&mut self, answer: Value<'_>, sink: &mut dyn Sink) {
        let mut is_counted = self.api == Api::Embeddings;
        self.read_whole(answer, &mut |event: Event<'_>| {
            is_counted |= matches!(event, Event::Usage(Usage { output: Some(1..), .. }));
            if !is_text(event) {
                sink.event(event);
            }
        });
        if !is_counted {
            self.read_whole(answer, &mut |event: Event<'_>| {
                if is_text(event) {
                    sink.event(event);
                }
            });
        }
    }

    fn read_whole(&mut self, answer: Value<'_>, sink: &mut dyn Sink) {
        let out = &mut Out(sink);
        self.has_understood |= match self.api {
            Api::Chat | Api::Completions => chat::read(answer, chat::Part::Message, out),
            Api::Responses => responses::whole(answer, out),
            Api::Messages => messages::whole(answer, out),
            Api::Gemini => gemini::read(answer, out),
            Api::Embeddings => usage::read_embeddings(answer, out),
            Api::Other => false,
        };
    }
}

fn is_text(event: Event<'_>) -> bool {
    matches!(event, Event::Output(Output { kind: Kind::Text | Kind::Reasoning | Kind::Summary, .. }))
}

/// A sink that is spared everything empty.
struct Out<'s>(&'s mut dyn Sink);

impl Out<'_> {
    fn send(&mut self, event: Event<'_>) {
        self.0.event(event);
    }

    /// Returns whether there was any.
    fn output(&mut self, kind: Kind, choice: u32, text: Str<'_>) -> bool {
        if !text.is_empty() {
            self.send(Event::Output(Output { kind, choice, text }));
        }
        !text.is_empty()
    }

    fn tool_call(&mut self, choice: u32, index: u32, id: Value<'_>, name: Str<'_>) {
        if !name.is_empty() {
            self.send(Event::ToolCall { choice, index, id: id.str() });
            self.output(Kind::ToolName, choice, name);
        }
    }

    /// Arguments as a string of JSON, or as an object that arrived whole and so is known to be valid.
    fn arguments(&mut self, choice: u32, index: u32, arguments: Value<'_>) {
        if !arguments.is_object() {
            self.output(Kind::Arguments(index), choice, arguments.str());
        } else if arguments.is_set() {
            self.output(Kind::ToolInput, choice, Str::from_escaped(arguments.bytes()));
        }
    }

    fn label(&mut self, label: Label, value: Value<'_>) {
        if !value.str().is_empty() {
            self.send(Event::Label(label, value.str()));
        }
    }

    fn finish(&mut self, choice: u32, reason: Str<'_>) {
        match reason.escaped() {
            b"" | b"null" | b"FINISH_REASON_UNSPECIFIED" => {}
            b"error" | b"ERROR" => self.fail(Value::default()),
            _ => self.send(Event::Finish { choice, reason }),
        }
    }

    /// Returns whether `error` is one.
    fn error(&mut self, error: Value<'_>) -> bool {
        // Some servers fill every field of every event, so that no error looks like {"code": 0, "message": ""}.
        let is_error = if error.is_object() { error.fields().any(|(_, value)| value.is_set()) } else { error.is_set() };
        if is_error {
            self.fail(error);
        }
        is_error
    }

    /// An error, whether or not `description` says anything.
    fn fail(&mut self, description: Value<'_>) {
        self.send(Event::Error { refusal: refusal(description) });
    }
}

#[cfg(test)]
mod tests;
