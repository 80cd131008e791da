use serde_json::Value as Plain;

use super::*;

#[test]
fn adds_each_missing_name_once_and_keeps_the_other_bytes() {
    let longer = add_models(br#"{ "data": [ {"id":"a"} ], "x": 1.0 }"#, ["a", "b\"", "b\""]).unwrap();
    let entry = r#"{"id":"b\"","object":"model","created":0,"owned_by":"firstlight"}"#;
    assert_eq!(String::from_utf8(longer).unwrap(), format!(r#"{{ "data": [ {{"id":"a"}} ,{entry}], "x": 1.0 }}"#));

    let bare: Plain = serde_json::from_slice(&add_models(b"[ ]", ["a", "b"]).unwrap()).unwrap();
    assert_eq!([&bare[0]["id"], &bare[1]["id"]], ["a", "b"]);
}

#[test]
fn leaves_anything_else_alone() {
    for list in [r#"{"data":[{"id":"a"}]}"#, r#"{"id":"m"}"#, r#"{"data":[{"id":"x"}"#, "<html>"] {
        assert_eq!(add_models(list.as_bytes(), ["a"]), None, "{list}");
    }
}
