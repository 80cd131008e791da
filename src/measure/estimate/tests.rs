use super::*;

fn tokens(events: &[&str]) -> f64 {
    let mut context = Context::default();
    let sizes = events.iter().map(|text| context.measure(Str::from_escaped(text.as_bytes())));
    let size = sizes.fold(Size::default(), |sum, size| sum + size);
    size.tokens(size.is_token_by_token())
}

#[test]
fn counts_events_where_each_looks_like_one_token() {
    assert_eq!(tokens(&["It's", " inter", "national", ",", " 世界", "12", "3", ".\\n\\n"]), 8.0);
}

#[test]
fn weighs_text_where_events_hold_several_tokens() {
    assert_eq!(tokens(&[" the the the", " the the"]), 5.0);
    assert_eq!(tokens(&["one two thr", "ee four five"]), 5.0);
}

#[test]
fn escapes_weigh_what_their_characters_do() {
    assert_eq!(tokens(&["\\u4f60\\u597d \\ud83d\\ude00\\nok"]), tokens(&["你好 😀\nok"]));
}
