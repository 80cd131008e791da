//! A configuration, prepared for the request path.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::HeaderValue;

use super::access::ClientKeys;
use crate::config::{self, Config, Route};
use crate::measure::Attempt;
use crate::queue::lock;
use crate::route::HealthChange;
use crate::upstream::Target;

pub struct Settings {
    pub config: Arc<Config>,
    pub(super) clients: ClientKeys,
    pub(super) exposure: Exposure,
    upstreams: Vec<Arc<Upstream>>,
}

/// Who can reach the listener. No reload changes this.
#[derive(Clone, Copy, Default)]
pub struct Exposure {
    pub on_loopback: bool,
    /// For the demo, which holds no keys: a client key names an app, but none is needed.
    pub admits_anyone: bool,
}

pub(super) struct Upstream {
    pub config: config::Upstream,
    pub target: Target,
    pub name_header: HeaderValue,
    last_warning: Mutex<Option<Instant>>,
}

impl Settings {
    pub fn new(config: Arc<Config>, exposure: Exposure) -> Result<Self, String> {
        let prepare = |upstream: &config::Upstream| {
            Ok(Arc::new(Upstream {
                config: upstream.clone(),
                target: Target::new(upstream, config.limits.connect_timeout)?,
                name_header: HeaderValue::from_bytes(upstream.name.as_bytes())
                    .map_err(|_| format!("the upstream name {:?} cannot go in a header", upstream.name))?,
                last_warning: Mutex::default(),
            }))
        };
        let upstreams = config.upstreams.iter().map(prepare).collect::<Result<_, String>>()?;
        Ok(Self { clients: ClientKeys::new(&config.clients), config, exposure, upstreams })
    }

    pub(super) fn upstream(&self, name: &str) -> Option<&Arc<Upstream>> {
        self.upstreams.iter().find(|upstream| upstream.config.name == name)
    }

    /// A route's upstreams, then its fallbacks.
    pub(super) fn members<'a>(&'a self, route: &'a Route) -> impl Iterator<Item = &'a config::Upstream> + Clone {
        route.upstreams.iter().chain(&route.fallback).map(|&index| &self.config.upstreams[index])
    }

    /// The routes that a path can take, in order. A path under some route's prefix is for no route without one,
    /// which would send the prefix on to its upstream.
    pub(super) fn routes_at<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Route> + Clone {
        let routes = self.config.routes.iter();
        let is_under = move |route: &Route| {
            let rest = route.prefix.as_ref().and_then(|prefix| path.strip_prefix(prefix.as_str()));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let prefixed = routes.clone().any(is_under);
        routes.filter(move |route| if prefixed { is_under(route) } else { route.prefix.is_none() })
    }

    /// The first route that takes the model. A request that names none prefers a route that takes every model.
    pub(super) fn route_for<'a>(&'a self, path: &'a str, model: Option<&str>) -> Option<&'a Route> {
        let takes = |route: &&Route| {
            route.models.is_empty() || model.is_some_and(|model| route.models.iter().any(|glob| glob.matches(model)))
        };
        self.routes_at(path).find(takes).or_else(|| self.routes_at(path).next().filter(|_| model.is_none()))
    }
}

impl Upstream {
    /// Logs why this upstream gave no answer, but not for every request of an outage.
    pub fn warn(&self, cause: &dyn std::fmt::Display) {
        const QUIET_FOR: Duration = Duration::from_secs(10);
        let mut last = lock(&self.last_warning);
        if last.is_none_or(|last| last.elapsed() >= QUIET_FOR) {
            *last = Some(Instant::now());
            tracing::warn!("upstream {}: {cause}", self.config.name);
        }
    }

    pub fn log_ending(&self, change: Option<HealthChange>, attempt: &Attempt) {
        if let (Some(status @ 401), Some(_)) = (attempt.status, &self.config.key) {
            self.warn(&format_args!("it refused the proxy's key with {status}. Check the key and `api_key_header`"));
        }
        if let Some(change) = change {
            let status = attempt.status.map(|status| format!(" {status}")).unwrap_or_default();
            self.log_change(&change, &format!("{}{status}", attempt.outcome.as_str()));
        }
    }

    pub fn log_change(&self, change: &HealthChange, last_ending: &str) {
        let name = &self.config.name;
        let scope = change.model.as_ref().map(|model| format!(" for the model {model:?}")).unwrap_or_default();
        if change.is_ejected {
            tracing::warn!("upstream {name}: ejected{scope} after failures in a row (the last: {last_ending})");
        } else {
            tracing::info!("upstream {name}: back in use{scope}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Pattern;

    #[test]
    fn the_first_route_that_takes_path_and_model_wins() {
        let route = |name: &str, prefix: Option<&str>, models: &[&str]| Route {
            name: name.into(),
            prefix: prefix.map(Into::into),
            models: models.iter().map(|&model| Pattern(model.into())).collect(),
            ..Route::default()
        };
        let routes =
            vec![route("gpt", None, &["gpt-*"]), route("voice", Some("/voice"), &["fast"]), route("rest", None, &[])];
        let settings = Settings::new(Arc::new(Config { routes, ..Config::default() }), Exposure::default()).unwrap();
        for (path, model, wanted) in [
            ("/v1/responses", Some("gpt-5"), Some("gpt")),
            ("/v1/responses", Some("llama"), Some("rest")),
            ("/v1/models", None, Some("rest")),
            ("/voice/v1/responses", Some("fast"), Some("voice")),
            ("/voice/v1/models", None, Some("voice")),
            ("/voice/v1/responses", Some("gpt-5"), None),
            ("/voices/v1/responses", Some("fast"), Some("rest")),
        ] {
            assert_eq!(settings.route_for(path, model).map(|route| route.name.as_str()), wanted, "{path} {model:?}");
        }
    }
}
