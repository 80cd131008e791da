//! A batch of records as bytes: encoding 1 of `docs/history.md`.
//!
//! Stored bytes outlive this code, so the field order and the codes here never change. A new field needs a new
//! encoding number, with the reader for this one kept.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::measure::{Attempt, Outcome, Reason, Record, Source, Text, TokenSource};
use crate::wire::Api;

pub const ENCODING: i64 = 1;

/// Every value starts with a varint. These two have a meaning of their own, and small values count on from `SMALL`.
const NULL: u64 = 0;
const LITERAL: u64 = 1;
const SMALL: u64 = 2;

/// The bytes are not a batch of this encoding.
#[derive(Debug, PartialEq)]
pub struct Damaged;

pub fn encode(records: &[&Record]) -> Vec<u8> {
    let mut encoder = Encoder { bytes: Vec::with_capacity(records.len() * 192), names: HashMap::new() };
    for record in records {
        encoder.record(record);
    }
    encoder.bytes
}

/// Decodes each record in turn into `record`, whose allocations are used again.
pub fn decode(bytes: &[u8], record: &mut Record, mut visit: impl FnMut(&Record)) -> Result<(), Damaged> {
    let mut decoder = Decoder { bytes, names: Vec::new() };
    while !decoder.bytes.is_empty() {
        decoder.record(record)?;
        visit(record);
    }
    Ok(())
}

/// Writes both directions from one list, so that they cannot disagree.
macro_rules! layout {
    ($method:ident: $type:ty { $($field:ident: $kind:ident,)+ }) => {
        impl<'a> Encoder<'a> {
            fn $method(&mut self, value: &'a $type) {
                $(self.$kind(&value.$field);)+
            }
        }

        impl Decoder<'_> {
            fn $method(&mut self, value: &mut $type) -> Result<(), Damaged> {
                $(self.$kind(&mut value.$field)?;)+
                Ok(())
            }
        }
    };
}

layout!(record: Record {
    id: text, time: time, source: integer, route: name, app: name, trace_id: text, client_retry: integer,
    api: integer, stream: integer, model: name, reasoning_effort: name, service_tier: name,
    upstream: name, region: name, in_flight: integer, served_model: name, provider_request_id: text, fingerprint: name,
    status: integer, outcome: integer, finish_reason: name, tool_calls: integer, invalid_tool_calls: integer,
    ttfb_ms: decimal, ttft_ms: decimal, ttfv_ms: decimal, last_token_ms: decimal, e2e_ms: decimal,
    tps: decimal, e2e_tps: decimal, max_gap_ms: decimal,
    input_tokens: integer, cached_tokens: integer, cache_write_tokens: integer, output_tokens: integer,
    reasoning_tokens: integer, token_source: integer, cost_usd: decimal,
    provider_queue_ms: decimal, provider_prefill_ms: decimal, estimated_prompt_tokens: integer,
    run: name, case: name, attempts: attempts,
});

layout!(attempt: Attempt {
    upstream: name, reason: integer, outcome: integer, status: integer, start_ms: decimal, predicted_ms: decimal,
    dns_ms: decimal, tcp_ms: decimal, tls_ms: decimal, rtt_ms: decimal,
    ttfb_ms: decimal, ttft_ms: decimal, ttfv_ms: decimal, e2e_ms: decimal,
});

/// A field that is stored as an integer.
trait Integer: Sized {
    fn code(&self) -> Option<u64>;
    fn from_code(code: Option<u64>) -> Result<Self, Damaged>;
}

impl<T: Integer> Integer for Option<T> {
    fn code(&self) -> Option<u64> {
        self.as_ref()?.code()
    }

    fn from_code(code: Option<u64>) -> Result<Self, Damaged> {
        code.map(|_| T::from_code(code)).transpose()
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Integer for $type {
            fn code(&self) -> Option<u64> {
                Some(u64::from(*self))
            }

            fn from_code(code: Option<u64>) -> Result<Self, Damaged> {
                code.and_then(|code| code.try_into().ok()).ok_or(Damaged)
            }
        }
    )+};
}

macro_rules! codes {
    ($type:ty: $($code:literal = $value:tt),+) => {
        impl Integer for $type {
            fn code(&self) -> Option<u64> {
                Some(match self { $(Self::$value => $code,)+ })
            }

            fn from_code(code: Option<u64>) -> Result<Self, Damaged> {
                match code { $(Some($code) => Ok(Self::$value),)+ _ => Err(Damaged) }
            }
        }
    };
}

integers!(u16, u32, u64);
codes!(Source: 0 = Traffic, 1 = Probe, 2 = Bench);
codes!(Api: 0 = Other, 1 = Chat, 2 = Completions, 3 = Responses, 4 = Messages, 5 = Gemini, 6 = Embeddings);
codes!(TokenSource: 0 = Reported, 1 = Estimated);
codes!(Outcome: 0 = Ok, 1 = HttpError, 2 = StreamError, 3 = Truncated, 4 = Timeout, 5 = Unreachable, 6 = ClientAbort,
    7 = Rejected, 8 = Shutdown, 9 = Cancelled);
codes!(Reason: 0 = Only, 1 = Best, 2 = Explore, 3 = Affinity, 4 = Pinned, 5 = Failover, 6 = Fallback, 7 = Hedge,
    8 = Reconnect);

impl Integer for bool {
    fn code(&self) -> Option<u64> {
        Some(u64::from(*self))
    }

    fn from_code(code: Option<u64>) -> Result<Self, Damaged> {
        code.map(|code| code != 0).ok_or(Damaged)
    }
}

/// Lets a field that is never null share the code of one that can be.
trait Nullable<T> {
    fn value(&self) -> Option<&T>;
    fn set(&mut self, value: Option<T>) -> Result<(), Damaged>;
}

impl<T> Nullable<T> for Option<T> {
    fn value(&self) -> Option<&T> {
        self.as_ref()
    }

    fn set(&mut self, value: Option<T>) -> Result<(), Damaged> {
        *self = value;
        Ok(())
    }
}

impl<T> Nullable<T> for T {
    fn value(&self) -> Option<&T> {
        Some(self)
    }

    fn set(&mut self, value: Option<T>) -> Result<(), Damaged> {
        value.map(|value| *self = value).ok_or(Damaged)
    }
}

struct Encoder<'a> {
    bytes: Vec<u8>,
    names: HashMap<&'a str, u64>,
}

impl<'a> Encoder<'a> {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    fn literal(&mut self, bits: u64) {
        self.varint(LITERAL);
        self.bytes.extend_from_slice(&bits.to_le_bytes());
    }

    fn integer(&mut self, value: &impl Integer) {
        match value.code() {
            None => self.varint(NULL),
            Some(code) if code <= u64::MAX - SMALL => self.varint(code + SMALL),
            Some(code) => self.literal(code),
        }
    }

    /// Times are whole microseconds, so most values fit in three bytes as thousandths.
    fn decimal(&mut self, value: &impl Nullable<f64>) {
        let Some(&value) = value.value() else { return self.varint(NULL) };
        let thousandths = (value * 1000.0 + 0.5) as u32;
        if (f64::from(thousandths) / 1000.0).to_bits() == value.to_bits() {
            self.varint(u64::from(thousandths) + SMALL);
        } else {
            self.literal(value.to_bits());
        }
    }

    fn time(&mut self, time: &Timestamp) {
        self.integer(&time.as_second().cast_unsigned());
        self.integer(&i64::from(time.subsec_nanosecond()).cast_unsigned());
    }

    fn text(&mut self, text: &impl Nullable<Text>) {
        let Some(text) = text.value() else { return self.varint(NULL) };
        self.varint(text.len() as u64 + SMALL);
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Text that repeats: spelled out once in a batch, and numbered from then on.
    fn name(&mut self, name: &'a impl Nullable<Text>) {
        let Some(name) = name.value() else { return self.varint(NULL) };
        let next = self.names.len() as u64;
        let number = *self.names.entry(name).or_insert(next);
        if number == next {
            self.varint(LITERAL);
            self.text(name);
        } else {
            self.varint(number + SMALL);
        }
    }

    fn attempts(&mut self, attempts: &'a [Attempt]) {
        self.integer(&(attempts.len() as u64));
        attempts.iter().for_each(|attempt| self.attempt(attempt));
    }
}

struct Decoder<'a> {
    bytes: &'a [u8],
    names: Vec<Text>,
}

impl Decoder<'_> {
    #[inline]
    fn varint(&mut self) -> Result<u64, Damaged> {
        let mut value = 0;
        for (at, &byte) in self.bytes.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.bytes = &self.bytes[at + 1..];
                return Ok(value);
            }
        }
        Err(Damaged)
    }

    fn literal(&mut self) -> Result<u64, Damaged> {
        let (bits, rest) = self.bytes.split_first_chunk().ok_or(Damaged)?;
        self.bytes = rest;
        Ok(u64::from_le_bytes(*bits))
    }

    fn integer<T: Integer>(&mut self, field: &mut T) -> Result<(), Damaged> {
        *field = T::from_code(match self.varint()? {
            NULL => None,
            LITERAL => Some(self.literal()?),
            small => Some(small - SMALL),
        })?;
        Ok(())
    }

    fn decimal(&mut self, field: &mut impl Nullable<f64>) -> Result<(), Damaged> {
        field.set(match self.varint()? {
            NULL => None,
            LITERAL => Some(f64::from_bits(self.literal()?)),
            small => Some((small - SMALL) as f64 / 1000.0),
        })
    }

    fn time(&mut self, field: &mut Timestamp) -> Result<(), Damaged> {
        let (mut second, mut nanosecond) = (0_u64, 0_u64);
        self.integer(&mut second)?;
        self.integer(&mut nanosecond)?;
        *field = Timestamp::new(second.cast_signed(), nanosecond as i32).map_err(|_| Damaged)?;
        Ok(())
    }

    fn text(&mut self, field: &mut impl Nullable<Text>) -> Result<(), Damaged> {
        let Some(length) = self.varint()?.checked_sub(SMALL) else { return field.set(None) };
        let bytes = usize::try_from(length).ok().and_then(|length| self.bytes.split_off(..length)).ok_or(Damaged)?;
        field.set(Some(Text::from_utf8(bytes).map_err(|_| Damaged)?))
    }

    fn name(&mut self, field: &mut impl Nullable<Text>) -> Result<(), Damaged> {
        let number = match self.varint()? {
            NULL => return field.set(None),
            LITERAL => {
                let mut name = Text::default();
                self.text(&mut name)?;
                self.names.push(name);
                self.names.len() - 1
            }
            small => usize::try_from(small - SMALL).map_err(|_| Damaged)?,
        };
        let name: &Text = self.names.as_slice().get(number).ok_or(Damaged)?;
        if Nullable::<Text>::value(field) == Some(name) { Ok(()) } else { field.set(Some(name.clone())) }
    }

    fn attempts(&mut self, attempts: &mut smallvec::SmallVec<[Attempt; 1]>) -> Result<(), Damaged> {
        let mut count = 0_u16;
        self.integer(&mut count)?;
        attempts.resize_with(count.into(), Attempt::default);
        attempts.iter_mut().try_for_each(|attempt| self.attempt(attempt))
    }
}
