use super::*;
use crate::config::{self, Pattern};

const SECOND: Duration = Duration::from_secs(1);

fn config(cap: usize) -> Config {
    let serves = vec![Pattern("named".into()), Pattern("gpt-*".into())];
    let mut config = Config { upstreams: vec![config::Upstream { serves, ..Default::default() }], ..Config::default() };
    config.limits.labelled_models = cap;
    config
}

fn capped(cap: usize) -> (Models, Instant) {
    let mut models = Models::new();
    models.reconfigure(&config(cap), &Arc::default());
    (models, Instant::now())
}

fn accept(models: &mut Models, upstream: &str, name: &str, now: Instant) {
    models.on_upstream(upstream, Asked::Accepted(Some(name)), now);
}

/// Every scope, as `model@upstream`.
fn labelled(models: &Models) -> Vec<String> {
    let pairs = models.all.iter().flat_map(|model| model.upstreams.iter().map(move |(upstream, _)| (model, upstream)));
    let mut pairs: Vec<_> = pairs.map(|(model, upstream)| format!("{}@{upstream}", model.name)).collect();
    pairs.sort();
    pairs
}

#[test]
fn a_name_is_a_label_once_accepted_anywhere_or_configured_in_full() {
    let (mut models, now) = capped(10);
    accept(&mut models, "a", "m", now);
    for name in ["m", "named", "gpt-anything", "gpt-*", "junk"] {
        models.on_upstream("b", Asked::Unconfirmed(Some(name)), now);
    }
    assert_eq!(labelled(&models), ["m@a", "m@b", "named@b", "other@b"]);
}

#[test]
fn reserved_overlong_and_unprintable_names_are_other() {
    let (mut models, now) = capped(10);
    for name in ["", "other", "a\nb", "\x1b[2J", &"x".repeat(LONGEST_NAME + 1)] {
        accept(&mut models, "a", name, now);
    }
    assert_eq!((labelled(&models), models.pairs()), (vec!["other@a".to_owned()], 0));
}

#[test]
fn at_the_cap_only_an_idle_pair_gives_way() {
    let (mut models, start) = capped(2);
    for (name, now) in [("busy", start), ("idle", start + SECOND), ("busy", start + 2 * SECOND)] {
        accept(&mut models, "a", name, now);
    }
    accept(&mut models, "a", "new", start + EXPIRY_AT_CAP);
    accept(&mut models, "b", "busy", start + EXPIRY_AT_CAP);
    assert_eq!(labelled(&models), ["busy@a", "idle@a", "other@a", "other@b"]);
    assert_eq!(models.overflows(), 2);

    accept(&mut models, "a", "new", start + EXPIRY_AT_CAP + SECOND);
    assert_eq!(labelled(&models), ["busy@a", "new@a", "other@a", "other@b"]);
}

#[test]
fn a_server_that_accepts_any_name_cannot_crowd_out_a_configured_one() {
    let (mut models, now) = capped(1);
    for name in ["junk", "named", "more junk"] {
        accept(&mut models, "a", name, now);
    }
    assert_eq!(labelled(&models), ["named@a", "other@a"]);
}

#[test]
fn an_idle_model_expires_with_its_routes_series() {
    let (mut models, start) = capped(10);
    for (name, now) in [("old", start), ("new", start + SECOND)] {
        accept(&mut models, "a", name, now);
        models.on_route("r", Some(name), now);
    }
    models.expire(start + EXPIRY);
    assert_eq!((labelled(&models), models.pairs()), (vec!["new@a".to_owned()], 1));
    assert!(models.get("old").is_none());
    assert_eq!(models.get("new").unwrap().routes.len(), 1);
}

#[test]
fn a_lower_cap_keeps_the_latest_pairs() {
    let (mut models, start) = capped(10);
    (0..5).for_each(|n| accept(&mut models, "a", &n.to_string(), start + n * SECOND));
    models.reconfigure(&config(2), &Arc::default());
    assert_eq!(labelled(&models), ["3@a", "4@a"]);
}
