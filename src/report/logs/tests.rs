use std::io::Write;

use rand::RngExt;

use super::*;
use crate::report::synthetic::Traffic;

fn log(count: usize) -> String {
    let mut traffic = Traffic::new(1);
    let line = |_| serde_json::to_string(&Record { app: Some("café 🙂".into()), ..traffic.mixed() }).unwrap() + "\n";
    (0..count).map(line).collect()
}

fn read_all(bytes: impl AsRef<[u8]>) -> (Vec<Record>, Tally) {
    let mut records = Vec::new();
    let tally = read(bytes.as_ref(), |record| records.push(record.clone())).unwrap();
    (records, tally)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_common_way_of_saving_gives_the_same_records() {
    let clean = log(40);
    let wide = |text: String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let saved = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace('\n', " \n\n  ").into_bytes(),
        clean.trim_end().into(),
        clean.replace("{\"id\"", "proxy-1  | {\"id\"").into_bytes(),
        clean.replace("\"status\":200,", "\"status\":200.0,\"later\":[1],").into_bytes(),
        wide(format!("\u{feff}{clean}"), u16::to_le_bytes),
        wide(clean.clone(), u16::to_be_bytes),
        [gzip(&clean[..1_000]), gzip(&clean[1_000..])].concat(),
        zstd::encode_all(clean.as_bytes(), 1).unwrap(),
    ];
    let (expected, _) = read_all(&clean);
    assert_eq!(expected.len(), 40);
    for (at, bytes) in saved.into_iter().enumerate() {
        let (records, tally) = read_all(bytes);
        assert!(records == expected && tally.skipped == 0 && tally.cut_short.is_none(), "form {at}");
    }
}

#[test]
fn torn_and_foreign_lines_are_counted_and_cost_no_record() {
    let line = log(1);
    let (torn, too_long) = (&line[..100], "x".repeat(2 * CHUNK + 5));
    let text = format!(
        "{line}{torn}\nWARN disk\n{{\"time\":\"2026-01-01T00:00:00Z\"}}\n[1]\n{too_long}\n{line}{torn}{line}{torn}"
    );
    let (_, tally) = read_all(text);
    assert_eq!((tally.records, tally.skipped, tally.first_skipped), (3, 7, Some(2)));
}

#[test]
fn a_line_that_straddles_two_chunks_is_whole() {
    let (_, tally) = read_all("\n".repeat(20) + &" ".repeat(CHUNK - 2_000) + &log(3) + "torn");
    assert_eq!((tally.records, tally.skipped, tally.first_skipped), (3, 1, Some(24)));
}

#[test]
fn a_cut_gzip_file_gives_what_came_before_the_cut() {
    let whole = gzip(&log(200));
    let (records, tally) = read_all(&whole[..whole.len() / 2]);
    assert!((50..150).contains(&records.len()) && tally.cut_short.is_some(), "{tally:?}");
}

#[test]
fn a_line_needs_only_a_time_and_an_outcome() {
    let (records, _) =
        read_all(r#"{"time":"2026-01-01T00:00:00Z","outcome":"ok","ttft_ms":5,"attempts":[{"upstream":"a"}]}"#);
    assert_eq!((records[0].ttft_ms, records[0].stream, records[0].attempts.len()), (Some(5.0), true, 1));
}

#[test]
fn the_quick_reader_takes_what_the_proxy_writes() {
    let full =
        include_str!("../../history/fixtures/version-1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    let mut read = Record::default();
    for record in full.chain([Record { cost_usd: Some(1.5e-7), ..Record::default() }]) {
        assert!(quick::read(&serde_json::to_string(&record).unwrap(), &mut read));
        assert_eq!(read, record);
    }
}

#[test]
fn whatever_the_quick_reader_accepts_serde_reads_the_same() {
    let (mut traffic, mut read, mut accepted) = (Traffic::new(1), Record::default(), 0);
    for _ in 0..3_000 {
        let mut line = serde_json::to_string(&traffic.mixed()).unwrap();
        let at = traffic.random.random_range(0..line.len());
        let edits = [
            "",
            "0",
            "7",
            "99999999999",
            ".",
            "e",
            "e-3",
            "E2",
            "-",
            "\"",
            "\\",
            ",",
            "}",
            "]",
            " ",
            "\t",
            "é",
            "null",
        ];
        line.replace_range(
            at..at + traffic.random.random_range(0..2),
            edits[traffic.random.random_range(0..edits.len())],
        );
        if quick::read(&line, &mut read) {
            assert_eq!(serde_json::from_str::<Record>(&line).ok().as_ref(), Some(&read), "{line}");
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}
