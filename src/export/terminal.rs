//! The short line that a terminal shows for each request.

use std::fmt::Write;

use jiff::tz::TimeZone;

use crate::measure::{Outcome, Record, Source, TokenSource};

const LONGEST_MODEL: usize = 48;

/// `14:02:11  200  gpt-4.1 @ us-east  first token 287 ms  168 tok/s  250 tokens  total 1.78 s`
pub fn line(record: &Record, zone: &TimeZone) -> String {
    let mut parts = vec![zone.to_datetime(record.time).strftime("%H:%M:%S").to_string()];
    parts.push(record.status.map_or("---".into(), |status| status.to_string()));
    if record.outcome != Outcome::Ok {
        parts.push(record.outcome.as_str().into());
    }
    if record.source != Source::Traffic {
        parts.push(record.source.as_str().into());
    }

    let model = record.model.as_deref().map(shortened);
    let place = record.upstream.as_ref().map(|upstream| format!("@ {upstream}"));
    let subject: Vec<_> = model.into_iter().chain(place).collect();
    parts.extend((!subject.is_empty()).then(|| escaped(&subject.join(" "))));

    parts.extend(record.ttft_ms.map(|wait| format!("first token {}", duration(wait))));
    let visible = record.ttfv_ms.filter(|_| record.ttfv_ms != record.ttft_ms);
    parts.extend(visible.map(|wait| format!("visible {}", duration(wait))));
    let about = if record.token_source == Some(TokenSource::Estimated) { "~" } else { "" };
    parts.extend(record.tps.map(|speed| format!("{about}{speed:.*} tok/s", usize::from(speed < 10.0))));
    parts
        .extend(record.output_tokens.map(|count| format!("{about}{count} token{}", if count == 1 { "" } else { "s" })));
    parts.extend(record.e2e_ms.map(|total| format!("total {}", duration(total))));
    if record.attempts.len() > 1 {
        parts.push(format!("{} attempts", record.attempts.len()));
    }
    parts.join("  ")
}

/// Spells out the characters that a terminal would obey: controls, and those that reorder or break a line.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(safe, "{}", c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

fn shortened(model: &str) -> String {
    match model.char_indices().nth(LONGEST_MODEL) {
        Some((end, _)) => format!("{}…", &model[..end]),
        None => model.into(),
    }
}

fn duration(millis: f64) -> String {
    match millis {
        ..9.95 => format!("{millis:.1} ms"),
        ..999.5 => format!("{millis:.0} ms"),
        _ => format!("{:.2} s", millis / 1000.0),
    }
}

#[cfg(test)]
mod tests;
