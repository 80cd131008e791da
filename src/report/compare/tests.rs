use super::*;
use crate::report::document::Block;
use crate::report::synthetic::{Provider, Traffic, Trial, abandoned, failed};

fn alarms(trial: Trial, pairs: u64) -> usize {
    (0..pairs).filter(|&seed| trial.raises_alarm(seed)).count()
}

fn compared(requests: usize, change: impl Fn(usize, Record) -> Record) -> Document {
    let (mut comparison, mut traffic) = (Comparison::new(&[Dimension::Model], TimeZone::UTC), Traffic::new(7));
    for at in 0..2 * requests {
        let record = traffic.request(&Provider::TYPICAL, 500, 1.0);
        if at < requests {
            comparison.add(Side::Before, &record)
        } else {
            comparison.add(Side::After, &change(at, record))
        }
    }
    let mut document = Document::default();
    comparison.finish(&mut document);
    document
}

fn findings(requests: usize, change: impl Fn(usize, Record) -> Record) -> Vec<String> {
    compared(requests, change)
        .blocks
        .into_iter()
        .filter_map(|block| if let Block::Finding(text) = block { Some(text) } else { None })
        .collect()
}

#[test]
fn a_planted_slowdown_of_a_fifth_is_found_in_500_requests_a_side() {
    let found = alarms(Trial { slowness: 1.2, ..Trial::UNCHANGED }, 40);
    assert!(found >= 38, "{found} of 40");
}

#[test]
fn unchanged_pairs_raise_at_most_5_percent_false_alarms() {
    assert!(alarms(Trial::UNCHANGED, 60) <= 3);
}

#[test]
fn spells_of_slowness_raise_no_more() {
    assert!(alarms(Trial { spell: Some(25.0), ..Trial::UNCHANGED }, 60) <= 3);
}

#[test]
fn longer_prompts_raise_no_more() {
    assert!(alarms(Trial { prompts_grow: true, ..Trial::UNCHANGED }, 60) <= 3);
}

#[test]
fn slower_streaming_is_worse_and_a_shorter_wait_is_better() {
    let found = findings(300, |_, record| Record {
        tps: record.tps.map(|tps| tps / 2.0),
        ttfv_ms: record.ttfv_ms.map(|ms| ms / 2.0),
        ..record
    });
    assert!(
        found[0].contains("TTFV p50 -")
            && found[0].contains("(better), tokens/s p50 -")
            && found[0].ends_with("(worse)."),
        "{found:?}"
    );
}

#[test]
fn a_longer_tail_alone_is_found() {
    let stretch = |ms: f64| if ms > 490.0 { ms * 2.0 } else { ms };
    let found = findings(2_000, |_, record| Record { ttft_ms: record.ttft_ms.map(stretch), ..record });
    assert!(found[0].contains("TTFT p95 +"), "{found:?}");
}

#[test]
fn more_errors_are_found() {
    let found = findings(500, |at, record| if at % 10 == 0 { failed(record) } else { record });
    assert_eq!(found, ["Changed for chat: error rate +10.0 points (worse)."]);
}

#[test]
fn more_clients_leaving_unanswered_are_found_streamed_or_not() {
    for stream in [true, false] {
        let found =
            findings(500, |at, record| if at % 2 == 0 { Record { stream, ..abandoned(record) } } else { record });
        assert_eq!(found, ["Changed for chat: never got a token +50.0 points (worse)."]);
    }
}

#[test]
fn clients_that_always_leave_slow_requests_raise_at_most_5_percent_false_alarms() {
    for spell in [None, Some(25.0)] {
        assert!(alarms(Trial { patience_ms: 700.0, spell, ..Trial::UNCHANGED }, 60) <= 3);
    }
}

#[test]
fn only_completed_answers_tell_how_long_answers_are() {
    let is_noted = |change: fn(Record) -> Record| {
        let document = compared(200, |at, record| if at % 2 == 0 { change(record) } else { record });
        document.notes.iter().any(|note| note.starts_with("The answers of chat went"))
    };
    assert!(!is_noted(|record| Record { outcome: Outcome::Truncated, output_tokens: Some(100), ..record }));
    assert!(!is_noted(|record| Record { output_tokens: None, ..record }));
    assert!(is_noted(|record| Record { output_tokens: Some(600), ..record }));
}

#[test]
fn a_new_served_model_and_fingerprint_are_noted() {
    let found = findings(50, |_, record| Record {
        served_model: Some("chat-2".into()),
        fingerprint: Some("fp_2".into()),
        ..record
    });
    let expected = [
        "The served model of chat changed from chat-2026-01-01 to chat-2.",
        "The fingerprint of chat changed from fp_44709d6fcb to fp_2.",
    ];
    assert_eq!(found[1..], expected);
}

#[test]
fn too_few_requests_and_unlike_prompts_give_no_verdict() {
    let slow = |record: Record| Record { ttft_ms: Some(9_000.0), ..record };
    assert!(findings(5, |_, record| slow(record))[0].starts_with("Cannot tell"));
    assert!(
        findings(200, |_, record| Record { input_tokens: Some(90_000), ..slow(record) })[0].starts_with("Cannot tell")
    );
}
