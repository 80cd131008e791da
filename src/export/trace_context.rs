//! The caller's place in a trace, from the W3C Trace Context headers.

use std::fmt::Write;

use http::HeaderMap;

use crate::measure::Text;

/// What the specification asks every participant to carry at least.
const LONGEST_STATE: usize = 512;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceContext {
    /// `None` without a valid `traceparent`.
    pub(super) parent: Option<Parent>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Parent {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
    pub flags: u8,
    pub state: Option<Box<str>>,
}

impl TraceContext {
    pub fn of(headers: &HeaderMap) -> Self {
        Self { parent: parent(headers) }
    }

    pub fn trace_id(&self) -> Option<Text> {
        let mut text = Text::default();
        write!(text, "{:032x}", u128::from_be_bytes(self.parent.as_ref()?.trace_id)).ok()?;
        Some(text)
    }
}

fn parent(headers: &HeaderMap) -> Option<Parent> {
    let mut values = headers.get_all("traceparent").iter();
    let (value, None) = (values.next()?, values.next()) else { return None };
    let mut fields = value.to_str().ok()?.trim().split('-');
    let [version] = hex(fields.next()?)?;
    let (trace_id, span_id, [flags]) = (hex(fields.next()?)?, hex(fields.next()?)?, hex(fields.next()?)?);
    // A later version may add fields.
    let well_formed = version != 0xff && (version > 0 || fields.next().is_none());
    (well_formed && trace_id != [0; 16] && span_id != [0; 8]).then(|| Parent {
        trace_id,
        span_id,
        flags,
        state: state(headers),
    })
}

fn state(headers: &HeaderMap) -> Option<Box<str>> {
    let values: Vec<_> = headers.get_all("tracestate").iter().filter_map(|value| value.to_str().ok()).collect();
    let state = values.join(",");
    (1..=LONGEST_STATE).contains(&state.len()).then(|| state.into())
}

/// Exactly `N` bytes in lower-case hexadecimal.
fn hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    if text.len() != 2 * N || !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return None;
    }
    u128::from_str_radix(text, 16).ok()?.to_be_bytes().last_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    const SPAN: &str = "b7ad6b7169203331";

    fn context(headers: &[(&'static str, &str)]) -> TraceContext {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        TraceContext::of(&headers.collect())
    }

    #[test]
    fn reads_the_parent_and_its_state() {
        let valid = format!("00-{TRACE}-{SPAN}-01");
        let context = context(&[("traceparent", &valid), ("tracestate", "a=1"), ("tracestate", "b=2")]);
        assert_eq!(context.trace_id().unwrap(), TRACE);
        let parent = context.parent.unwrap();
        assert_eq!((parent.span_id, parent.flags), (0xb7ad_6b71_6920_3331_u64.to_be_bytes(), 1));
        assert_eq!(parent.state.as_deref(), Some("a=1,b=2"));
    }

    #[test]
    fn a_later_version_may_have_more_fields() {
        assert_eq!(context(&[("traceparent", &format!("01-{TRACE}-{SPAN}-01-more"))]).trace_id().unwrap(), TRACE);
    }

    #[test]
    fn an_invalid_parent_is_no_parent() {
        for invalid in [
            String::new(),
            format!("00-{TRACE}-{SPAN}"),
            format!("00-{TRACE}-{SPAN}-01-more"),
            format!("ff-{TRACE}-{SPAN}-01"),
            format!("00-{}-{SPAN}-01", TRACE.to_uppercase()),
            format!("00-+{}-{SPAN}-01", &TRACE[1..]),
            format!("00-{}-{SPAN}-01", "0".repeat(32)),
            format!("00-{TRACE}-{}-01", "0".repeat(16)),
        ] {
            assert_eq!(context(&[("traceparent", &invalid)]).parent, None, "{invalid}");
        }
        let valid = format!("00-{TRACE}-{SPAN}-01");
        assert_eq!(context(&[("traceparent", &valid), ("traceparent", &valid)]).parent, None);
    }

    #[test]
    fn an_oversized_state_is_left_out() {
        let headers = [("traceparent", &*format!("00-{TRACE}-{SPAN}-01")), ("tracestate", &*"a".repeat(513))];
        assert_eq!(context(&headers).parent.unwrap().state, None);
    }
}
