use super::*;

fn endpoint(line: &str) -> Endpoint {
    let (method, path) = line.split_once(' ').unwrap();
    Endpoint::of(&method.parse().unwrap(), path)
}

#[test]
fn knows_an_api_by_the_end_of_its_path() {
    for (line, api) in [
        ("POST /openai/deployments/d/chat/completions", Api::Chat),
        ("POST /chat/completions/", Api::Chat),
        ("POST /v1/completions", Api::Completions),
        ("POST /api/v1/responses", Api::Responses),
        ("POST /v1/messages", Api::Messages),
        ("POST /v1/projects/p/publishers/anthropic/models/claude-x@1:streamRawPredict", Api::Messages),
        ("POST /v1beta/models/m:streamGenerateContent", Api::Gemini),
        ("POST /v1beta/models/m:embedContent", Api::Embeddings),
        ("POST /v1/embeddings", Api::Embeddings),
    ] {
        assert_eq!(endpoint(line), Endpoint::Inference(api), "{line}");
    }
}

#[test]
fn tells_stored_state_and_model_lists_from_the_rest() {
    for line in ["DELETE /v1/responses/x", "POST /v1/responses/x/cancel", "GET /v1/conversations/x/items/i"] {
        assert_eq!(endpoint(line), Endpoint::StoredResponse { id: "x".into() }, "{line}");
    }
    assert_eq!(["GET /v1/models", "GET /v1/models/m"].map(endpoint), [Endpoint::ModelList, Endpoint::ModelList]);
    for line in [
        "GET /v1/chat/completions",
        "POST /v1/threads/t/messages",
        "POST /v1/messages/count_tokens",
        "POST /v1/responses/input_tokens",
        "POST /v1beta/models/m:countTokens",
        "DELETE /v1/models/m",
        "OPTIONS *",
    ] {
        assert_eq!(endpoint(line), Endpoint::Other, "{line}");
    }
}

#[test]
fn a_rename_stays_within_the_models_segment() {
    let facts = Facts { model: Some("a b".into()), ..Facts::default() };
    let renamed = |path, new| rename_in_path(path, &facts, new);
    assert_eq!(renamed("/models/a%20b:generateContent", "x/../y?").unwrap(), "/models/x%2F..%2Fy%3F:generateContent");
    assert_eq!(
        renamed("/deployments/a%20b/chat/completions", "gpt-4.1").unwrap(),
        "/deployments/gpt-4.1/chat/completions"
    );
    assert_eq!(renamed("/deployments/a%20b/chat/completions", ".."), None);
    assert_eq!(renamed("/deployments/other/chat/completions", "x"), None);
    assert_eq!(renamed("/v1/chat/completions", "x"), None);
}
