use proptest::prelude::*;

use super::*;
use crate::wire::testing::seeded;

fn checked(text: &str) -> Syntax {
    let mut syntax = Syntax::default();
    text.chars().for_each(|character| syntax.push(character));
    syntax
}

const VALID: &str = r#" {"a": [0, -10.5e+3, 2E1, true, false, null, [], {}], "\u00e9\n": {"b": "é\"\\"}} "#;

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn agrees_with_serde_on_damaged_json(at in 0..VALID.len(), cut in 0..3usize, put in r#"[\[\]{}",:\\0-2.eEtu\n -]{0,2}"#) {
        let text: String = VALID.chars().take(at).chain(put.chars()).chain(VALID.chars().skip(at + cut)).collect();
        prop_assert_eq!(checked(&text).is_complete(), serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{}", text);
    }
}

#[test]
fn a_prefix_is_unfinished_rather_than_invalid() {
    for (length, _) in VALID.trim_end().char_indices() {
        let syntax = checked(&VALID[..length]);
        assert!(!syntax.is_invalid() && !syntax.is_complete(), "{length}");
    }
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth| checked(&["[".repeat(depth), "]".repeat(depth)].concat());
    assert!(nested(128).is_complete() && nested(129).is_invalid());
}
