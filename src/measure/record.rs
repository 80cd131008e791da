//! The one record that every request ends in. Metrics, the request log, history and traces are views of it.
//!
//! It never holds prompt or answer text, a key, a query string or an upstream's error message.
//! What did not happen is `None`, never zero.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::wire::Api;

/// A short string, held inline up to 24 bytes. Text from the network is cut to 256 bytes before it gets here.
pub type Text = compact_str::CompactString;

/// Times are what the application lived through, in milliseconds from the last byte of its request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Text,
    /// When the clock started.
    pub time: Timestamp,
    pub source: Source,
    pub route: Option<Text>,
    pub app: Option<Text>,
    pub trace_id: Option<Text>,
    /// The SDK's own count of earlier tries; `None` where it sent no such header.
    pub client_retry: Option<u32>,

    pub api: Api,
    pub stream: bool,
    /// As asked for, before any rename.
    pub model: Option<Text>,
    pub reasoning_effort: Option<Text>,
    pub service_tier: Option<Text>,

    pub upstream: Option<Text>,
    pub region: Option<Text>,
    /// Other requests open on that upstream when the answering attempt started.
    pub in_flight: Option<u32>,
    pub served_model: Option<Text>,
    pub provider_request_id: Option<Text>,
    pub fingerprint: Option<Text>,

    pub status: Option<u16>,
    pub outcome: Outcome,
    pub finish_reason: Option<Text>,
    pub tool_calls: Option<u32>,
    pub invalid_tool_calls: Option<u32>,

    pub ttfb_ms: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub ttfv_ms: Option<f64>,
    pub last_token_ms: Option<f64>,
    pub e2e_ms: Option<f64>,
    pub tps: Option<f64>,
    pub e2e_tps: Option<f64>,
    pub max_gap_ms: Option<f64>,

    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    pub token_source: Option<TokenSource>,
    pub cost_usd: Option<f64>,
    pub provider_queue_ms: Option<f64>,
    pub provider_prefill_ms: Option<f64>,

    /// The prompt's size as estimated on arrival: the one size that failed requests have too.
    pub estimated_prompt_tokens: Option<u64>,
    /// The run of `firstlight bench` that sent it, and its case within that run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Text>,

    /// In the order in which they started.
    pub attempts: SmallVec<[Attempt; 1]>,
}

/// One try at one upstream. Its times run from its own start and include dialling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub upstream: Text,
    pub reason: Reason,
    pub outcome: Outcome,
    pub status: Option<u16>,
    /// On the record's clock.
    pub start_ms: f64,
    /// The wait that the router expected: for the first token, or for the end of a non-streamed answer.
    pub predicted_ms: Option<f64>,
    /// The three parts of a dial; `None` on a reused connection.
    pub dns_ms: Option<f64>,
    pub tcp_ms: Option<f64>,
    pub tls_ms: Option<f64>,
    /// The round trip of this connection's TCP handshake, whenever that was.
    pub rtt_ms: Option<f64>,
    pub ttfb_ms: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub ttfv_ms: Option<f64>,
    pub e2e_ms: f64,
}

/// Declares an enum whose variants have one fixed name in records, labels and history.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            #[allow(dead_code, reason = "not every enum is listed somewhere")]
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }
    };
}

named! {
    /// Who sent a request.
    Source {
        #[default]
        Traffic = "traffic",
        Probe = "probe",
        Bench = "bench",
    }
}

named! {
    /// How a request or an attempt ended.
    Outcome {
        #[default]
        Ok = "ok",
        HttpError = "http_error",
        StreamError = "stream_error",
        Truncated = "truncated",
        Timeout = "timeout",
        Unreachable = "unreachable",
        ClientAbort = "client_abort",
        Rejected = "rejected",
        Shutdown = "shutdown",
        /// Attempts only: it lost a hedge.
        Cancelled = "cancelled",
    }
}

named! {
    /// Why an attempt went where it did.
    Reason {
        #[default]
        Only = "only",
        Best = "best",
        Explore = "explore",
        Affinity = "affinity",
        Pinned = "pinned",
        Failover = "failover",
        Fallback = "fallback",
        Hedge = "hedge",
        Reconnect = "reconnect",
    }
}

named! {
    /// Where a record's token counts come from.
    TokenSource {
        #[default]
        Reported = "reported",
        Estimated = "estimated",
    }
}

named! {
    /// A prompt's size, named by the band's upper end in tokens.
    PromptBand {
        #[default]
        UpTo1k = "1k",
        UpTo4k = "4k",
        UpTo16k = "16k",
        UpTo64k = "64k",
        More = "more",
    }
}

impl PromptBand {
    pub fn of(tokens: u64) -> Self {
        match tokens {
            0..=1_000 => Self::UpTo1k,
            1_001..=4_000 => Self::UpTo4k,
            4_001..=16_000 => Self::UpTo16k,
            16_001..=64_000 => Self::UpTo64k,
            _ => Self::More,
        }
    }
}
