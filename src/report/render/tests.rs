use super::*;
use crate::report::{Cell, Chart, Column, Estimate, Table, Unit};

const HOSTILE: &str = "=1+1|<b>[x](y)\",\u{1b}[2J\u{202e}\n";

fn written(document: &Document, format: Format) -> String {
    let mut out = Vec::new();
    document.write(format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn naming(name: &str) -> Document {
    let columns = vec![
        Column::new("model", "model", Unit::Name).naming_rows(),
        Column::new("ttft_ms", "TTFT\np50", Unit::Millis).with_interval(),
        Column::new("empty", "empty", Unit::Count),
        Column::new("cost_usd", "cost", Unit::Usd).starting_panel("Cost"),
    ];
    let mut table = Table::new("groups", "Waits", columns);
    table.rows.push(vec![
        name.into(),
        Estimate::new(1_234.5, Some(1_100.0), Some(1_300.0)).into(),
        Cell::Empty,
        Cell::from(0.00123).estimated_if(true),
    ]);
    table.rows.push(vec!["b".into(), Estimate::new(87.0, Some(80.0), None).into(), Cell::Empty, Cell::Empty]);
    let mut document = Document::new("Report");
    document.finding(format!("Best: {name}."));
    document.table(table);
    let rows = vec![(name.into(), vec![1.0, f64::INFINITY])];
    document.chart(Chart::Ranges {
        title: "Chart".into(),
        unit: Unit::Millis,
        legend: vec!["p50"],
        rows,
        target: None,
    });
    document
}

#[test]
fn the_terminal_shows_panels_with_their_marks_explained() {
    let expected = "\
Report

=> Best: a.

Waits
                            TTFT
model                        p50
────── ──────────────────────────
a      1,234 ms (1,100 to 1,300)
b                          87 ms*

Cost
model       cost
────── ──────────
a      ~$0.00123
b              -

* Too few samples to trust: p50 needs 6, p95 and p5 need 72, p99 and p1 need 368.
~ Rests at least in part on estimated token counts, where the provider reported none.
- In brackets: the 95% confidence interval.
";
    assert_eq!(written(&naming("a"), Format::Table), expected);
}

#[test]
fn csv_has_every_column_with_intervals_and_marks() {
    let expected = "model,ttft_ms,ttft_ms_low,ttft_ms_high,empty,cost_usd,too_few_samples,from_estimates\n\
                    \"a\",1234.5,1100,1300,,0.00123,,cost_usd\n\"b\",87,80,,,,ttft_ms,\n";
    assert_eq!(written(&naming("a"), Format::Csv), expected);
}

#[test]
fn a_name_stays_text_in_every_format() {
    let document = naming(HOSTILE);
    for format in [Format::Table, Format::Csv, Format::Markdown, Format::Html] {
        assert!(!written(&document, format).contains(['\u{1b}', '\u{202e}']), "{format:?}");
    }
    assert!(
        written(&document, Format::Markdown).contains(r#"| =1+1\|&lt;b&gt;\[x\](y)",\\u{1b}\[2J\\u{202e}\\n | 1,234"#)
    );
    assert_eq!(written(&document, Format::Html).matches("=1+1|&lt;b&gt;[x](y)&quot;").count(), 4);
    let json: serde_json::Value = serde_json::from_str(&written(&document, Format::Json)).unwrap();
    assert_eq!(json["groups"][0]["model"], HOSTILE);
}

#[test]
fn a_spreadsheet_neither_runs_a_name_nor_turns_it_into_a_number() {
    let cell =
        |name| written(&naming(name), Format::Csv).lines().nth(1).unwrap().split(",1234.5").next().unwrap().to_owned();
    for name in ["=A1", " +1", "-2+3", "@SUM(1)", "1e5", "3-5", "007"] {
        assert_eq!(cell(name), format!("\"'{name}\""));
    }
    assert_eq!([cell("gpt-4.1"), cell("a\";b")], ["\"gpt-4.1\"", "\"a\"\";b\""]);
}

#[test]
fn values_are_shown_to_a_useful_precision() {
    let shown = [
        (Unit::Millis, 0.42),
        (Unit::Millis, 12_340.0),
        (Unit::Share, 0.0001),
        (Unit::Share, 0.9999),
        (Unit::Change, -0.2),
        (Unit::Count, 1e6),
        (Unit::Usd, 12.5),
    ];
    assert_eq!(
        shown.map(|(unit, value)| unit.show(value)),
        ["0.4 ms", "12.3 s", "<0.1%", "99.9%", "-20%", "1,000,000", "$12.50"]
    );
}

#[test]
fn long_names_are_shortened_in_the_terminals_tables_only_and_stay_apart() {
    let [first, second] = ["a", "b"].map(|middle| format!("{0}{middle}{0}", "é".repeat(100)));
    let mut table = Table::new("groups", "Waits", vec![Column::new("model", "model", Unit::Name)]);
    table.rows.extend([&first, &second, &first].map(|name| vec![name.as_str().into()]));
    let mut document = Document::new("Report");
    document.table(table);
    let short = format!("{}…{}", "é".repeat(19), "é".repeat(20));
    assert!(written(&document, Format::Table).ends_with(&format!("\n{short}\n{short} (2)\n{short}\n")));
    for format in [Format::Markdown, Format::Html, Format::Csv, Format::Json] {
        assert!(written(&document, format).contains(&second), "{format:?}");
    }
}
