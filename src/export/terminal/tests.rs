use super::*;
use crate::export::samples::{failed_over, streamed};

fn shown(record: Record) -> String {
    line(&record, &TimeZone::UTC)
}

#[test]
fn an_answer_is_one_short_line() {
    assert_eq!(shown(streamed()), "08:00:00  200  m @ a  first token 300 ms  99 tok/s  100 tokens  total 1.30 s");
}

#[test]
fn estimates_reasoning_and_failovers_are_marked() {
    let record = Record { token_source: Some(TokenSource::Estimated), ttfv_ms: Some(2800.0), ..failed_over() };
    let figures = "first token 2.30 s  visible 2.80 s  ~99 tok/s  ~100 tokens  total 3.30 s  2 attempts";
    assert_eq!(shown(record), format!("08:00:00  200  m @ a  {figures}"));
}

#[test]
fn what_did_not_happen_is_left_out() {
    let record = Record { status: Some(401), outcome: Outcome::Rejected, e2e_ms: Some(0.04), ..Record::default() };
    assert_eq!(shown(record), "00:00:00  401  rejected  total 0.0 ms");
}

#[test]
fn a_models_name_stays_text_and_short() {
    let named = |model: &str| shown(Record { model: Some(model.into()), ..Record::default() });
    assert_eq!(named("\x1b[2J\r\n\u{9b}\u{202e}模型"), r"00:00:00  ---  \u{1b}[2J\r\n\u{9b}\u{202e}模型");
    assert_eq!(named(&"é".repeat(100)), format!("00:00:00  ---  {}…", "é".repeat(LONGEST_MODEL)));
}
