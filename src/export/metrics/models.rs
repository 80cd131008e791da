//! Which model names are labels. Clients choose these names, so this is what bounds the number of series.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::scope::{Scope, Scopes};
use crate::config::{Buckets, Config};
use crate::measure::Text;

/// Long enough that a daily job's series go on from one run to the next.
pub const EXPIRY: Duration = Duration::from_secs(25 * 3600);
/// At the cap, a pair that has been idle this long gives way to a new one.
pub const EXPIRY_AT_CAP: Duration = Duration::from_secs(15 * 60);
const LONGEST_NAME: usize = 256;

/// The first entries of [`Models::all`], which never expire and do not count toward the cap.
const RESERVED: [&str; 2] = ["other", ""];
const OTHER: usize = 0;
const NO_MODEL: usize = 1;

pub struct Models {
    all: Vec<Model>,
    index: HashMap<Text, usize>,
    configured: HashSet<Text>,
    pairs: usize,
    cap: usize,
    /// Saves searching for an idle pair while none can be idle yet.
    full_until: Option<Instant>,
    overflows: u64,
    buckets: Arc<Buckets>,
}

/// Every series with one value of the `model` label.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub name: Text,
    pub upstreams: Scopes,
    pub routes: Scopes,
}

/// What a request says about its model.
#[derive(Clone, Copy, Debug)]
pub enum Asked<'a> {
    /// Not an inference call.
    Nothing,
    Unconfirmed(Option<&'a str>),
    Accepted(Option<&'a str>),
}

impl Models {
    pub fn new() -> Self {
        let mut models = Self {
            all: RESERVED.map(|name| Model { name: name.into(), ..Model::default() }).into(),
            index: HashMap::new(),
            configured: HashSet::new(),
            pairs: 0,
            cap: 0,
            full_until: None,
            overflows: 0,
            buckets: Arc::default(),
        };
        models.reindex();
        models
    }

    pub fn reconfigure(&mut self, config: &Config, buckets: &Arc<Buckets>) {
        self.configured = configured_names(config);
        self.cap = config.limits.labelled_models;
        self.full_until = None;
        while self.pairs > self.cap
            && let Some(pair) = self.longest_idle(|_| true)
        {
            self.remove(pair);
        }
        if self.buckets != *buckets {
            self.buckets = buckets.clone();
            let scopes = self.all.iter_mut().flat_map(|model| model.upstreams.iter_mut().chain(&mut model.routes));
            scopes.for_each(|(_, scope)| scope.set_buckets(buckets));
        }
    }

    /// The scope of this model on this upstream, or of `other` there.
    pub fn on_upstream(&mut self, upstream: &str, asked: Asked<'_>, now: Instant) -> &mut Scope {
        let at = match asked {
            Asked::Nothing => NO_MODEL,
            Asked::Unconfirmed(name) => name.map_or(OTHER, |name| self.admit(upstream, name, false, now)),
            Asked::Accepted(name) => name.map_or(OTHER, |name| self.admit(upstream, name, true, now)),
        };
        Scope::named(&mut self.all[at].upstreams, upstream, &self.buckets, now)
    }

    /// The scope of this model on this route. The model has a label there while it has one on any upstream.
    pub fn on_route(&mut self, route: &str, name: Option<&str>, now: Instant) -> &mut Scope {
        let at = name.and_then(|name| self.index.get(name).copied()).filter(|at| *at != NO_MODEL);
        Scope::named(&mut self.all[at.unwrap_or(OTHER)].routes, route, &self.buckets, now)
    }

    pub fn route_scopes(&mut self) -> impl Iterator<Item = &mut (Text, Scope)> {
        self.all.iter_mut().flat_map(|model| &mut model.routes)
    }

    pub fn expire(&mut self, now: Instant) {
        for model in &mut self.all {
            model.upstreams.retain(|(_, scope)| now.duration_since(scope.last_used) < EXPIRY);
            model.routes.retain(|(_, scope)| now.duration_since(scope.last_used) < EXPIRY);
        }
        if self.count_pairs() != self.pairs {
            self.reindex();
        }
    }

    pub fn names(&self) -> Vec<Text> {
        self.all.iter().map(|model| model.name.clone()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Model> {
        self.all.get(*self.index.get(name)?)
    }

    pub fn pairs(&self) -> usize {
        self.pairs
    }

    /// How often a name that deserved a label became `other` for want of room.
    pub fn overflows(&self) -> u64 {
        self.overflows
    }

    fn admit(&mut self, upstream: &str, name: &str, accepted: bool, now: Instant) -> usize {
        let known = self.index.get(name).copied();
        match known {
            Some(OTHER | NO_MODEL) => return OTHER,
            Some(at) if self.all[at].upstreams.iter().any(|(known, _)| known == upstream) => return at,
            _ => {}
        }
        // A name that one upstream has accepted also labels another's failures.
        let configured = self.configured.contains(name);
        if !(accepted || configured || known.is_some()) || name.len() > LONGEST_NAME || name.contains(char::is_control)
        {
            return OTHER;
        }
        if self.pairs >= self.cap && !self.make_room(configured, now) {
            self.overflows += 1;
            return OTHER;
        }
        self.pairs += 1;
        *self.index.entry(name.into()).or_insert_with(|| {
            self.all.push(Model { name: name.into(), ..Model::default() });
            self.all.len() - 1
        })
    }

    /// Some servers accept any name, so a configured name must be able to displace one that is only accepted.
    fn make_room(&mut self, for_configured: bool, now: Instant) -> bool {
        let unconfigured = for_configured.then(|| self.longest_idle(|name| !self.configured.contains(name))).flatten();
        let victim = unconfigured.or_else(|| {
            if self.full_until.is_some_and(|until| now < until) {
                return None;
            }
            let pair = self.longest_idle(|_| true)?;
            let idle_from = pair.last_used + EXPIRY_AT_CAP;
            self.full_until = Some(idle_from);
            (idle_from <= now).then_some(pair)
        });
        victim.map(|pair| self.remove(pair)).is_some()
    }

    fn longest_idle(&self, eligible: impl Fn(&str) -> bool) -> Option<Pair> {
        let models = self.all.iter().enumerate().skip(RESERVED.len()).filter(|(_, model)| eligible(&model.name));
        let pairs = models.flat_map(|(model, Model { upstreams, .. })| {
            let scopes = upstreams.iter().enumerate();
            scopes.map(move |(upstream, (_, scope))| Pair { model, upstream, last_used: scope.last_used })
        });
        pairs.min_by_key(|pair| pair.last_used)
    }

    fn remove(&mut self, pair: Pair) {
        self.all[pair.model].upstreams.remove(pair.upstream);
        self.reindex();
    }

    fn reindex(&mut self) {
        self.all.retain(|model| !model.upstreams.is_empty() || RESERVED.contains(&model.name.as_str()));
        self.index = self.all.iter().enumerate().map(|(at, model)| (model.name.clone(), at)).collect();
        self.pairs = self.count_pairs();
    }

    fn count_pairs(&self) -> usize {
        self.all.iter().skip(RESERVED.len()).map(|model| model.upstreams.len()).sum()
    }
}

/// Where a model's scope on one upstream is.
#[derive(Clone, Copy)]
struct Pair {
    model: usize,
    upstream: usize,
    last_used: Instant,
}

/// A pattern with a `*` names no model: any client could invent names that match it.
fn configured_names(config: &Config) -> HashSet<Text> {
    let patterns = config.upstreams.iter().flat_map(|upstream| &upstream.serves);
    let patterns = patterns.chain(config.routes.iter().flat_map(|route| &route.models));
    let literal = patterns.filter(|pattern| !pattern.0.contains('*')).map(|pattern| Text::new(&pattern.0));
    let listed = config.upstreams.iter().flat_map(|upstream| upstream.models.keys());
    let probed = config.probes.iter().flat_map(|probes| &probes.models);
    literal.chain(listed.chain(probed).cloned()).collect()
}

#[cfg(test)]
mod tests;
