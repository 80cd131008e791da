//! Turns what the network says into label values from a fixed set.

use http::StatusCode;

use crate::measure::{Record, Text};

/// Who asked. Both names come from the configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    pub route: Text,
    pub app: Text,
}

impl Caller {
    pub fn of(record: &Record) -> Self {
        Self { route: record.route.clone().unwrap_or_default(), app: record.app.clone().unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// There was no response.
    None,
    Exact(u16),
    /// The first digit of a code that means nothing in particular.
    Class(u16),
}

impl Status {
    pub fn of(status: Option<u16>) -> Self {
        let Some(code) = status else { return Self::None };
        let registered = StatusCode::from_u16(code).is_ok_and(|status| status.canonical_reason().is_some());
        // Unregistered, but in daily use by providers and the CDNs in front of them.
        let customary = matches!(code, 498 | 499 | 520..=530);
        if registered || customary { Self::Exact(code) } else { Self::Class((code / 100).min(9)) }
    }

    pub fn text(self) -> String {
        match self {
            Self::None => String::new(),
            Self::Exact(code) => code.to_string(),
            Self::Class(digit) => format!("{digit}xx"),
        }
    }
}

/// One name for each reason, whatever the API calls it.
pub fn finish_reason(reported: &str) -> &'static str {
    const NAMES: &[(&str, &[&str])] = &[
        ("stop", &["stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token", "complete"]),
        ("length", &["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"]),
        ("tool_calls", &["tool_calls", "tool_call", "tool_use", "function_call"]),
        (
            "content_filter",
            &["content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii"],
        ),
        ("error", &["error", "failed", "malformed_function_call"]),
    ];
    let known = NAMES.iter().find(|(_, aliases)| aliases.iter().any(|alias| alias.eq_ignore_ascii_case(reported)));
    known.map_or("other", |(name, _)| name)
}
