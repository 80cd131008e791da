use proptest::prelude::*;
use serde_json::{Value as Plain, json};

use super::*;
use crate::wire::testing::seeded;

fn documents() -> impl Strategy<Value = Plain> {
    let text = || "[a\"\\\\{}\\[\\]:, \n\u{1}é語😀]{0,12}";
    let scalar = prop_oneof![
        Just(Plain::Null),
        any::<bool>().prop_map(Plain::from),
        any::<i32>().prop_map(Plain::from),
        text().prop_map(Plain::from),
    ];
    scalar.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Plain::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Plain::from_iter),
        ]
    })
}

fn rebuilt(value: Value<'_>) -> Plain {
    match value.bytes()[0] {
        b'{' => value.fields().map(|(key, value)| (key.chars().collect::<String>(), rebuilt(value))).collect(),
        b'[' => value.items().map(rebuilt).collect(),
        b'"' => value.str().chars().collect::<String>().into(),
        _ => serde_json::from_slice(value.bytes()).unwrap(),
    }
}

/// As Python writes JSON by default.
fn ascii_only(json: &str) -> String {
    let escape = |unit: u16| if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    json.encode_utf16().map(escape).collect()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn reads_what_serde_reads(document in documents()) {
        for text in [document.to_string(), format!("\u{feff} {document:#}\n"), ascii_only(&document.to_string())] {
            prop_assert_eq!(&rebuilt(Value::of(text.as_bytes())), &document);
        }
    }

    #[test]
    fn finds_the_closing_quote_that_a_plain_walk_finds(text in r#"(a{1,70}|\\"|\\\\|\\n){0,40}"?[a"\\]{0,80}"#) {
        let mut escaped = false;
        let plain = text.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        prop_assert_eq!(closing_quote(text.as_bytes()), plain);
    }
}

#[test]
fn an_object_that_is_cut_short_has_no_fields_to_pick() {
    let whole = br#"{"a":"x","b":[1,{"c":2}]}"#;
    assert_eq!(Value::of(whole).pick(["a"])[0].bytes(), br#""x""#);
    for length in 0..whole.len() {
        assert!(!Value::of(&whole[..length]).pick(["a"])[0].is_set(), "{length}");
    }
}

#[test]
fn nesting_takes_no_stack() {
    let deep = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert_eq!(Value::of(deep.as_bytes()).get("b").count(), Some(1));
}

#[test]
fn counts_are_read_in_any_spelling_and_nonsense_is_absent() {
    let count = |text: &str| Value::of(text.as_bytes()).count();
    assert_eq!(["12", "12.0", "1.2e1", "\"12\""].map(count), [Some(12); 4]);
    assert_eq!(["-1", "null", "1e99", "\"NaN\"", "[12]", ""].map(count), [None; 6]);
}

#[test]
fn names_are_cut_between_characters_and_malformed_text_is_replaced() {
    let long = json!("語".repeat(100)).to_string();
    assert_eq!(Value::of(long.as_bytes()).str().to_name().unwrap(), "語".repeat(85));
    assert_eq!(Str::from_escaped(b"\\ud83da\xff\\u12").to_name().unwrap(), "\u{fffd}a\u{fffd}\u{fffd}12");
}
