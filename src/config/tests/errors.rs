use super::{ONE, SECRET, file, serve};

#[test]
fn an_error_names_the_file_the_line_and_the_fix() {
    const ROUTE: &str = "[[routes]]\nupstreams = [\"a\"]\n";
    for (rest, line, words) in [
        ("max_inflight = 3", 3, "unknown key `max_inflight`. Did you mean `max_in_flight`?"),
        ("[upstreams.b]\nbase_url = \"http://b\"", 4, "Did you mean `url`?"),
        ("[limit]", 3, "Did you mean `limits`?"),
        ("[limits]\nzzz = 1", 4, "Use one of: request_body, "),
        ("[upstreams.b]\nregion = \"x\"", 3, "`b` has no `url`. Add"),
        ("models.gpt-4.1 = { input_price = 1 }", 3, "as in `\"gpt-4.1\"`"),
        ("models.chat = \"llama\"", 3, "write { name = "),
        ("models.m = { output_price = 1 }", 3, "no `input_price`"),
        ("models.m = { input_price = nan }", 3, "must be a number from 0"),
        ("max_in_flight = 0", 3, "whole number from 1"),
        ("request_usage = \"true\"", 3, "without quotes"),
        ("api_key_env = \"UNSET\"", 3, "`UNSET`, which is not set"),
        ("api_key_file = \"absent\"", 3, "`absent`, which cannot be read"),
        ("api_key_header = \"api-key\"", 3, "Add `api_key_env`"),
        ("api_key_env = \"A_KEY\"\npass_client_key = true", 4, "beside a held key"),
        ("region = “eu”", 3, "curly quotes"),
        ("url = \"http://b\"", 3, "Keep only one"),
        ("[[routes]]\nupstreams = [\n\"a\",\n\"aa\"]", 6, "no upstream is named `aa`. Did you mean `a`?"),
        ("[[routes]]\nupstreams = []", 4, "at least one"),
        ("[routes.voice]\nupstreams = [\"a\"]", 3, "[[routes]]"),
        (&format!("{ROUTE}solo = {{ ttft_p95 = \"1s\" }}"), 5, "Did you mean `slo`?"),
        (&format!("{ROUTE}fallback = [\"a\"]"), 5, "twice"),
        (&format!("{ROUTE}{ROUTE}"), 5, "its own `name`"),
        (&format!("{ROUTE}objective = \"tfft\""), 5, "Did you mean `ttft`?"),
        (&format!("{ROUTE}idle_timeout = 30"), 5, "with its unit"),
        (&format!("{ROUTE}idle_timeout = 30s"), 5, "in quotes"),
        (&format!("{ROUTE}idle_timeout = \"0s\""), 5, "longer than zero"),
        (&format!("{ROUTE}prefix = \"/a/../b\""), 5, "plain path"),
        (&format!("{ROUTE}hedge_budget = 0.2"), 5, "Add hedge = true"),
        ("[limits]\nrequest_body = 64", 4, "must be from \"512 B\""),
        ("[metrics]\nspeed_buckets = [10, 10]", 4, "larger than the one before"),
        ("serves = [\"m\"]\n[probes]\nmodels = [\"n\"]", 5, "no upstream serves `n`"),
        ("[clients.x]\nkey_env = \"A_KEY\"\n[clients.y]\nkey_env = \"A_KEY\"", 5, "same key as `x`"),
        ("[cluster]\nredis_url = \"localhost\"", 4, "redis://HOST"),
    ] {
        let error = file(&format!("{ONE}{rest}\n")).unwrap_err();
        assert!(error.contains(&format!("firstlight.toml, line {line}: ")) && error.contains(words), "{rest}: {error}");
    }
}

#[test]
fn a_bad_url_says_what_is_wrong_with_it() {
    for (url, words) in [
        ("api.example.com/v1", "must begin with https://"),
        ("ftp://h", "must begin with https://"),
        ("http://", "not well formed"),
        ("http://h:99999", "bad port"),
        ("http://user:word@h", "user or password"),
        ("https://h/v1/chat/completions", "Give the base URL"),
        ("https://h/${VERSION}", "not expanded"),
        ("http://localhost:7380/v1", "own address"),
    ] {
        let error = serve(&format!("--upstream {url}"), &[]).unwrap_err();
        assert!(error.contains(words), "{url}: {error}");
    }
    assert!(serve("", &[]).unwrap_err().contains("--upstream URL"));
}

#[test]
fn a_key_pasted_into_the_wrong_place_is_not_printed() {
    let in_file = [
        "api_key = \"@\"",
        "api_key_env = \"@\"",
        "api_key_env = @",
        "api_key_env = \"@",
        "api_key_file = \"@\"",
        "api_key_header = \"Bearer @\"",
        "max_in_flight = \"@\"",
        "@",
        "@ = true",
        "[clients]\nbot = \"@\"",
        "[clients.@]",
        "[admin]\ntoken = \"@\"",
        "[cluster]\nredis_url = \"http://:@@h\"",
        "[upstreams.b]\nurl = \"h/?key=@\"",
    ];
    let errors = in_file.map(|line| file(&format!("{ONE}{}", line.replacen('@', SECRET, 1))).unwrap_err());
    let flags = [format!("--upstream h/?key={SECRET}"), format!("--upstream http://h --api-key-env {SECRET}")];
    for error in errors.into_iter().chain(flags.map(|flags| serve(&flags, &[]).unwrap_err())) {
        assert!(!error.contains(&SECRET[4..12]), "{error}");
    }
}

#[test]
fn a_redis_password_that_breaks_its_url_is_told_to_be_percent_encoded() {
    let load = |url: &str| file(&format!("{ONE}[cluster]\nredis_url = '{url}'"));
    for url in ["redis://:p@ss/w#rd@h", "redis://:p@ss#word@h", "redis://user:12?34@h", "rediss://:pass/word@h"] {
        assert!(load(url).unwrap_err().contains("Percent-encode the password"), "{url}");
    }
    for url in ["redis://:p%40ss%2Fw%23rd@h/1", "valkey://u:p@h", "valkeys://h", "redis+unix:///run/redis@1.sock"] {
        assert!(load(url).is_ok(), "{url}");
    }
}
