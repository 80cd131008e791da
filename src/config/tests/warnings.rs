use super::{ONE, file, warnings};

/// The warnings about routes, which are named `r0`, `r1` and so on. `any` serves every model.
fn of_routes(routes: &[&str]) -> Vec<String> {
    let mut text = "upstreams.any = { url = 'http://h' }\n\
        upstreams.gpt = { url = 'http://h', serves = ['gpt-*'] }\n\
        upstreams.mini = { url = 'http://h', serves = ['*-mini'] }\n\
        upstreams.llama = { url = 'http://h', serves = ['llama'] }\n"
        .to_owned();
    for (index, route) in routes.iter().enumerate() {
        let members = if route.contains("upstreams") { "" } else { "upstreams = ['any']" };
        text += &format!("[[routes]]\nname = 'r{index}'\n{members}\n{}\n", route.replace("; ", "\n"));
    }
    let warnings = warnings(&file(&text).unwrap());
    warnings.iter().filter_map(|warning| warning.strip_prefix("route ")).map(str::to_owned).collect()
}

#[track_caller]
fn assert_warns(routes: &[&str], starts: &[&str]) {
    let found = of_routes(routes);
    let agree = found.len() == starts.len() && found.iter().zip(starts).all(|(found, start)| found.starts_with(start));
    assert!(agree, "{found:?}");
}

#[test]
fn settings_that_do_nothing_get_a_warning() {
    let text = r#"
        upstreams.a = { url = "http://a.example", api_key_env = "A_KEY", models.m = { input_price = 1 } }
        upstreams.b = { url = "http://b.example" }
        routes = [{ name = "x", upstreams = ["a"] }, { name = "y", upstreams = ["a"], hedge = true }]"#;
    let wanted = [
        "upstream `a` gets its key unencrypted, over http://",
        "upstream `a` has no `output_price` for `m`, so its output counts as free",
        "upstream `b` is in no route, so it gets no traffic",
        "route `y` is never used: `x` comes first and takes every model",
        "route `y` has one upstream, so it cannot hedge",
    ];
    assert_eq!(warnings(&file(text).unwrap()), wanted);
}

#[test]
fn a_route_is_hidden_by_earlier_patterns_and_prefixes() {
    assert_warns(&["models = ['*']", "models = ['chat']"], &["`r1` never gets `chat`: `r0` comes first"]);
    assert_warns(&["models = ['*']", ""], &["`r1` gets only requests that name no model: `r0`"]);
    assert_warns(
        &["models = ['gpt-*']", "models = ['o3']", "models = ['gpt-4*', 'llama', 'o3']"],
        &["`r2` never gets `gpt-4*`: `r0`", "`r2` never gets `o3`: `r1`"],
    );
    assert_warns(&["prefix = '/a'", "prefix = '/a/b'"], &["`r1` is never used: `r0`"]);
    assert_warns(&["models = ['gpt-4*']", "models = ['gpt-*']", ""], &[]);
    assert_warns(&["", "prefix = '/a/b'", "prefix = '/a'", "prefix = '/ab'"], &[]);
}

#[test]
fn a_routes_models_need_an_upstream_that_serves_them() {
    assert_warns(&["models = ['gpt-5', 'o3', 'o*']; upstreams = ['gpt']"], &["`r0` takes `o3`", "`r0` takes `o*`"]);
    assert_warns(&["models = ['*-mini', 'll*']; upstreams = ['gpt']; fallback = ['llama']"], &[]);
}

#[test]
fn a_hedge_needs_two_upstreams_for_one_model_and_a_budget() {
    assert_warns(&["hedge = true; fallback = ['gpt']"], &["`r0` has one upstream, and a fallback never races it"]);
    assert_warns(&["hedge = true; upstreams = ['gpt', 'llama']"], &["`r0` has no two upstreams"]);
    assert_warns(&["hedge = true; upstreams = ['gpt', 'any']; hedge_budget = 0"], &["`r0` has a `hedge_budget` of 0"]);
    assert_warns(&["hedge = true; upstreams = ['gpt', 'mini']"], &[]);
    assert_warns(&["fallback = ['gpt']"], &[]);
}

#[test]
fn time_buckets_need_the_dashboards_thresholds() {
    let of = |bounds| warnings(&file(&format!("{ONE}[metrics]\ntime_buckets = {bounds}")).unwrap()).concat();
    assert!(of("[0.1, 0.5, 2]").starts_with("`time_buckets` lacks 0.3, 1. "));
    assert_eq!(of("['300ms', 0.5, '1s', 2]"), "");
}
