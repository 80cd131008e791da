//! A route's configuration, as the router needs it. A request keeps the one that it began with.

use std::collections::BTreeMap;

use crate::config::{self, Objective, Pattern, Prices, Slo};
use crate::measure::Text;

#[derive(Debug)]
pub struct Pool {
    pub name: Text,
    pub models: Vec<Pattern>,
    /// Into the router's ledgers. `None` for a probe, which belongs to no route.
    pub ledger: Option<usize>,
    pub objective: Objective,
    pub slo: Slo,
    pub hedge_budget: Option<f64>,
    /// In the configuration's order, fallbacks last.
    pub members: Vec<Member>,
}

#[derive(Debug)]
pub struct Member {
    /// Into the router's upstreams.
    pub slot: usize,
    pub is_fallback: bool,
    pub max_in_flight: Option<u32>,
    pub key: Key,
    serves: Vec<Pattern>,
    prices: BTreeMap<Text, Prices>,
}

/// Whose key an upstream is sent, and so whose fault a refusal is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Held,
    Clients,
    None,
}

/// The duration that "fastest" refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The first token, or the whole of an answer that is not streamed.
    First,
    Visible,
    End,
    Speed,
}

/// Which of a streamed answer's later stages must be predicted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub visible: bool,
    pub streaming: bool,
}

impl Pool {
    pub fn takes(&self, model: Option<&str>) -> bool {
        allows(&self.models, model)
    }

    pub fn measure(&self, stream: bool) -> Measure {
        match self.objective {
            _ if !stream => Measure::First,
            Objective::Ttft | Objective::Order => Measure::First,
            Objective::Ttfv => Measure::Visible,
            Objective::E2e => Measure::End,
            Objective::Tps => Measure::Speed,
            Objective::Cost => match self.slo {
                Slo { e2e_p95: Some(_), .. } => Measure::End,
                Slo { ttfv_p95: Some(_), .. } => Measure::Visible,
                Slo { ttft_p95: None, tps_p5: Some(_), .. } => Measure::Speed,
                _ => Measure::First,
            },
        }
    }

    pub fn needs(&self, stream: bool) -> Needs {
        let (measure, has_slo) = (self.measure(stream), stream && self.objective == Objective::Cost);
        Needs {
            visible: measure == Measure::Visible || (has_slo && self.slo.ttfv_p95.is_some()),
            streaming: matches!(measure, Measure::End | Measure::Speed) || (has_slo && self.slo.tps_p5.is_some()),
        }
    }
}

impl Member {
    pub fn new(upstream: &config::Upstream, slot: usize, is_fallback: bool) -> Self {
        let key = match upstream {
            config::Upstream { key: Some(_), .. } => Key::Held,
            config::Upstream { pass_client_key: true, .. } => Key::Clients,
            _ => Key::None,
        };
        let prices = upstream.models.iter().filter_map(|(name, model)| Some((name.clone(), model.prices?))).collect();
        Self { slot, is_fallback, max_in_flight: upstream.max_in_flight, key, serves: upstream.serves.clone(), prices }
    }

    pub fn serves(&self, model: Option<&str>) -> bool {
        allows(&self.serves, model)
    }

    pub fn prices(&self, model: Option<&str>) -> Option<Prices> {
        self.prices.get(model?).copied()
    }

    pub fn is_full(&self, in_flight: u32) -> bool {
        self.max_in_flight.is_some_and(|most| in_flight >= most)
    }
}

/// No patterns allow every model, and a call that names no model can go anywhere.
fn allows(patterns: &[Pattern], model: Option<&str>) -> bool {
    model.is_none_or(|model| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(model)))
}
