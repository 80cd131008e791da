use serde_json::json;

use super::*;

fn last_messages(text: &str, extension: &str) -> Vec<String> {
    let prompts = parse(text, extension).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    prompts.iter().map(|prompt| prompt.messages.last().unwrap()["content"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_usual_form_gives_the_same_prompts() {
    for (text, extension) in [
        ("One, two\nDrei", "txt"),
        ("\n One, two \n  \nDrei\n\n", ""),
        ("---\nOne, two\n---\n\nDrei\n---\n", "md"),
        ("{\"prompt\": \"One, two\"}\n\n{\"Text\": \"Drei\", \"id\": 7}\n", "txt"),
        ("```json\n// mine\n{\"prompt\": \"One, two\"},\n{\"prompt\": \"Drei\"},\n```", "jsonl"),
        ("\"One, two\"\n\"Drei\"", "jsonl"),
        ("[\n  {\"question\": \"One, two\"},\n  \"Drei\"\n]", "txt"),
        ("{\n  \"prompt\": \"One, two\"\n}\n[{\"role\": \"user\", \"content\": \"Drei\"}]", "json"),
        (
            r#"{"custom_id": "1", "body": {"messages": [{"role": "user", "content": "One, two"}]}}
               {"messages": [{"role": "user", "content": "Drei"}, {"role": "assistant", "content": "3"}]}"#,
            "jsonl",
        ),
        (r#"{"prompts": ["One, two", {"prompt": "Drei"}]}"#, "json"),
        ("{\n  \"name\": \"mine\",\n  \"Data\": [\"One, two\", \"Drei\"]\n}", "txt"),
        (r#"{"prompt": "One, two", "examples": ["a"]} {"prompt": "Drei", "turns": 1}"#, "jsonl"),
        (r#"{"question_id": 1, "turns": ["One, two", "Again"]} {"turns": [{"content": "Drei"}]}"#, "jsonl"),
        (
            r#"[{"conversations": [{"from": "human", "value": "One, two"}, {"from": "gpt", "value": "3"}]},
                {"conversation": [{"role": "user", "content": "Drei"}]}]"#,
            "json",
        ),
        ("id,Prompt\n1,\"One, two\"\n,\n2,Drei\n", "csv"),
        ("prompt;id\nOne, two;1\nDrei;2\n", "csv"),
    ] {
        assert_eq!(last_messages(text, extension), ["One, two", "Drei"], "{text}");
    }
}

#[test]
fn text_that_only_mentions_json_stays_text() {
    let lines = ["[INST] Hello", "{name} is a placeholder", "# A heading", "{\"a\": 1} means what?"];
    assert_eq!(last_messages(&lines.join("\n"), "txt"), lines);
    assert_eq!(last_messages("Fix this:\n\n  x = 1\n---\nNext", "txt"), ["Fix this:\n\n  x = 1", "Next"]);
}

#[test]
fn a_line_keeps_its_limit_and_options_but_not_what_would_multiply_the_bill() {
    let line = r#"{"system": "Be brief.", "instruction": "Sum", "input": "1 2", "max_tokens": 12.0, "temperature": 0, "n": 9}"#;
    let prompt = parse(line, "jsonl").unwrap().remove(0);
    let wanted = [json!({"role": "system", "content": "Be brief."}), json!({"role": "user", "content": "Sum\n\n1 2"})];
    assert_eq!((&prompt.messages[..], prompt.max_output_tokens), (&wanted[..], 12));
    assert_eq!(Value::Object(prompt.options), json!({"temperature": 0}));
}

#[test]
fn a_sharegpt_conversation_is_sent_up_to_its_last_question() {
    let said = ["system", "human", "gpt", "human", "gpt"].map(|from| json!({"from": from, "value": from}));
    let prompt = parse(&json!({"conversations": said}).to_string(), "jsonl").unwrap().remove(0);
    let roles: Vec<_> = prompt.messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user"]);
    assert_eq!(prompt.messages[2], json!({"role": "assistant", "content": "gpt"}));
}

#[test]
fn fields_beside_a_list_hold_for_each_entry_that_has_not_its_own() {
    let file = r#"{"system": "Be brief.", "max_tokens": 9, "prompts": ["a", {"prompt": "b", "max_output_tokens": 5}]}"#;
    let prompts = parse(file, "json").unwrap();
    assert_eq!(prompts.iter().map(|prompt| prompt.max_output_tokens).collect::<Vec<_>>(), [9, 5]);
    assert!(prompts.iter().all(|prompt| prompt.messages[0]["content"] == "Be brief."));
}

#[test]
fn a_bad_line_is_named_by_its_number() {
    const GOOD: &str = r#"{"prompt": "a"}"#;
    for (text, extension, line, words) in [
        (format!("{GOOD}\n\n{{\"prompt\": \"cut\"\n{GOOD}"), "jsonl", 3, "not valid JSON"),
        (format!("prompt\": \"a\"}}\n{GOOD}\n{GOOD}"), "txt", 1, "not valid JSON"),
        (format!("{GOOD}\n{{'prompt': 'a'}}"), "txt", 2, "not valid JSON"),
        (format!("[\n{GOOD},\n{{oops}}\n]"), "json", 3, "not valid JSON"),
        (format!("[\n{GOOD},\n{{\"id\": 1}}\n]"), "json", 3, "has no prompt"),
        (format!("{GOOD}\n{{\"prompt\": \" \"}}"), "jsonl", 2, "has no prompt"),
        (format!("{GOOD}\n{{\"messages\": [\"hi\"]}}"), "jsonl", 2, "has no prompt"),
        (format!("{GOOD}\n{{\"prompt\": \"a\", \"max_tokens\": -1}}"), "jsonl", 2, "`max_tokens`"),
        (format!("{{\"prompts\": [\n{GOOD},\n{{oops}}\n]}}"), "json", 3, "not valid JSON"),
        (format!("{{\"prompts\": [\n{GOOD},\n7\n]}}"), "json", 3, "has no prompt"),
        (format!("{GOOD}\n{{\"turns\": []}}"), "jsonl", 2, "has no prompt"),
        (format!("{GOOD}\n{{\"conversations\": [{{\"from\": \"human\"}}]}}"), "jsonl", 2, "has no prompt"),
        ("prompt\na\nb, c".to_owned(), "csv", 3, "in quotes"),
        ("a\nb".to_owned(), "csv", 1, "`prompt` column"),
    ] {
        let (number, why) = parse(&text, extension).unwrap_err();
        assert!(number == line && why.contains(words), "{text}: line {number} {why}");
    }
}
