//! Reads a line exactly as the proxy writes it, several times as fast as a general JSON parser.
//!
//! It gives up on anything else (another order, white space, an escape), and serde then reads the line.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, Error};
use smallvec::SmallVec;

use crate::measure::{Attempt, Outcome, Reason, Record, Source, Text, TokenSource};
use crate::wire::Api;

/// Overwrites `record`, and says whether that gave all of the line.
pub fn read(mut line: &str, record: &mut Record) -> bool {
    record.read(&mut line).is_some() && line.is_empty()
}

trait Field {
    /// Takes its value off the front of `rest`.
    fn read(&mut self, rest: &mut &str) -> Option<()>;

    fn be_absent(&mut self) -> Option<()> {
        None
    }
}

macro_rules! object {
    ($type:ty: $first:ident $($field:ident)+) => {
        impl Field for $type {
            fn read(&mut self, rest: &mut &str) -> Option<()> {
                skip(rest, concat!("{\"", stringify!($first), "\":"))?;
                self.$first.read(rest)?;
                $(match skip(rest, concat!(",\"", stringify!($field), "\":")) {
                    Some(()) => self.$field.read(rest)?,
                    None => self.$field.be_absent()?,
                })+
                skip(rest, "}")
            }
        }
    };
}

object!(Record: id time source route app trace_id client_retry api stream model reasoning_effort service_tier
    upstream region in_flight served_model provider_request_id fingerprint status outcome finish_reason tool_calls
    invalid_tool_calls ttfb_ms ttft_ms ttfv_ms last_token_ms e2e_ms tps e2e_tps max_gap_ms input_tokens cached_tokens
    cache_write_tokens output_tokens reasoning_tokens token_source cost_usd provider_queue_ms provider_prefill_ms
    estimated_prompt_tokens run case attempts);
object!(Attempt: upstream reason outcome status start_ms predicted_ms dns_ms tcp_ms tls_ms rtt_ms ttfb_ms ttft_ms
    ttfv_ms e2e_ms);

macro_rules! values {
    ($($type:ty),+ = |$rest:ident| $value:expr) => {$(
        impl Field for $type {
            fn read(&mut self, $rest: &mut &str) -> Option<()> {
                *self = $value;
                Some(())
            }
        }
    )+};
}

values!(Text = |rest| string(rest)?.into());
values!(Timestamp = |rest| string(rest)?.parse().ok()?);
values!(Source, Api, Outcome, Reason, TokenSource = |rest| variant(string(rest)?)?);
values!(bool = |rest| skip(rest, "true").map(|()| true).or_else(|| skip(rest, "false").map(|()| false))?);
values!(u16, u32 = |rest| whole(rest)?.try_into().ok()?);
values!(u64 = |rest| whole(rest)?);
values!(f64 = |rest| decimal(rest)?);

impl<T: Field + Default> Field for Option<T> {
    fn read(&mut self, rest: &mut &str) -> Option<()> {
        if skip(rest, "null").is_some() { self.be_absent() } else { self.get_or_insert_default().read(rest) }
    }

    fn be_absent(&mut self) -> Option<()> {
        *self = None;
        Some(())
    }
}

impl Field for SmallVec<[Attempt; 1]> {
    fn read(&mut self, rest: &mut &str) -> Option<()> {
        self.clear();
        skip(rest, "[")?;
        while skip(rest, "]").is_none() {
            skip(rest, if self.is_empty() { "" } else { "," })?;
            self.push(Attempt::default());
            self.last_mut()?.read(rest)?;
        }
        Some(())
    }
}

#[inline(always)]
fn skip(rest: &mut &str, expected: &str) -> Option<()> {
    *rest = rest.strip_prefix(expected)?;
    Some(())
}

fn string<'a>(rest: &mut &'a str) -> Option<&'a str> {
    skip(rest, "\"")?;
    let length = rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    let text;
    (text, *rest) = rest.split_at_checked(length)?;
    skip(rest, "\"").map(|()| text)
}

fn variant<'a, T: Deserialize<'a>>(name: &'a str) -> Option<T> {
    T::deserialize(BorrowedStrDeserializer::<Error>::new(name)).ok()
}

/// Appends the digits at the front to `value`, and gives their number too.
fn digits(rest: &mut &str, mut value: u64) -> Option<(u64, usize)> {
    let mut count = 0;
    for digit in rest.bytes().take_while(u8::is_ascii_digit) {
        value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        count += 1;
    }
    *rest = rest.get(count..)?;
    (count > 0).then_some((value, count))
}

/// JSON allows no digit after a leading zero.
fn whole(rest: &mut &str) -> Option<u64> {
    skip(rest, "0").map(|()| 0).or_else(|| Some(digits(rest, 0)?.0))
}

fn decimal(rest: &mut &str) -> Option<f64> {
    let start = *rest;
    let whole = whole(rest)?;
    let (digits, places) = if skip(rest, ".").is_some() { digits(rest, whole)? } else { (whole, 0) };
    match 10_u64.checked_pow(places as u32) {
        Some(scale) if !rest.starts_with('e') => Some(digits as f64 / scale as f64),
        // Costs can be small enough for an exponent.
        _ => {
            let number;
            (number, *rest) = start.split_at(start.find([',', '}'])?);
            serde_json::from_str(number).ok()
        }
    }
}
