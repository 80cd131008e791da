//! What the tests of reading and metering share.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use http::{HeaderMap, HeaderName};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::{Answer, Api, Event, Sink, Usage};

pub const LIMIT: usize = 8 << 20;
/// `raw` is deflate without zlib's wrapper.
pub const ENCODINGS: [&str; 5] = ["gzip", "deflate", "raw", "br", "zstd"];

/// One answer in every form of every API: 30 tokens in, 20 of them cached, and 12 out with a tool call.
pub const SAMPLES: [(Api, &str); 9] = [
    (Api::Chat, include_str!("samples/chat/text.sse")),
    (Api::Responses, include_str!("samples/responses/text.sse")),
    (Api::Messages, include_str!("samples/messages/text.sse")),
    (Api::Gemini, include_str!("samples/gemini/text.sse")),
    (Api::Gemini, include_str!("samples/gemini/array.json")),
    (Api::Chat, include_str!("samples/chat/whole.json")),
    (Api::Responses, include_str!("samples/responses/whole.json")),
    (Api::Messages, include_str!("samples/messages/whole.json")),
    (Api::Gemini, include_str!("samples/gemini/whole.json")),
];

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}

pub fn data(event: Value) -> String {
    format!("data: {event}\n\n")
}

/// Events in words, without the labels, which a template does not repeat.
#[derive(Debug, Default, PartialEq)]
pub struct Heard {
    pub events: Vec<String>,
    pub usage: Usage,
}

impl Sink for Heard {
    fn event(&mut self, event: Event<'_>) {
        self.events.push(match event {
            Event::Label(..) => return,
            Event::Usage(usage) => return self.usage = usage.over(self.usage),
            Event::Output(output) => format!("{:?} {}", output.kind, output.text.chars().collect::<String>()),
            Event::ToolCall { index, .. } => format!("Call {index}"),
            Event::Finish { reason, .. } => format!("Finish {}", reason.chars().collect::<String>()),
            Event::Error { refusal } => refusal.map_or("Error".into(), |status| format!("Refusal {status}")),
            other => format!("{other:?}"),
        });
    }
}

pub fn hear<'a>(api: Api, headers: &HeaderMap, reads: impl IntoIterator<Item = &'a [u8]>) -> Heard {
    let (mut answer, mut heard) = (Answer::new(api, true, headers, LIMIT), Heard::default());
    for read in reads {
        answer.feed(read, &mut heard);
    }
    answer.end(&mut heard);
    answer.catch_up(&mut heard);
    heard
}

pub fn hear_all(api: Api, body: &str) -> Heard {
    hear(api, &HeaderMap::new(), [body.as_bytes()])
}

/// The headers that announce `encoding`, and `plain` in it.
pub fn compress(encoding: &str, plain: &[u8]) -> (HeaderMap, Vec<u8>) {
    let (mut packed, level) = (Vec::new(), Compression::fast());
    let mut encoder: Box<dyn Write> = match encoding {
        "gzip" => Box::new(GzEncoder::new(&mut packed, level)),
        "deflate" => Box::new(ZlibEncoder::new(&mut packed, level)),
        "raw" => Box::new(DeflateEncoder::new(&mut packed, level)),
        "br" => Box::new(brotli::CompressorWriter::new(&mut packed, 4096, 1, 18)),
        _ => Box::new(zstd::Encoder::new(&mut packed, 1).unwrap().auto_finish()),
    };
    encoder.write_all(plain).unwrap();
    drop(encoder);
    (headers(&[("content-encoding", &encoding.replace("raw", "deflate"))]), packed)
}
