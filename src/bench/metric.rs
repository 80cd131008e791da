//! The figures that winners and gates are judged on. A failure counts as the worst value, so it never looks fast.

use crate::measure::{Outcome, Record};
use crate::report::{Better, Distribution, Estimate, Unit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Ttft,
    Ttfv,
    E2e,
    Tps,
    E2eTps,
}

impl Metric {
    pub fn unit(self) -> Unit {
        if self.better() == Better::Higher { Unit::TokensPerSecond } else { Unit::Millis }
    }

    pub fn better(self) -> Better {
        if matches!(self, Self::Tps | Self::E2eTps) { Better::Higher } else { Better::Lower }
    }

    /// `None` without records.
    pub fn quantile(self, records: &[&Record], q: f64) -> Option<Estimate> {
        let values: Distribution = records.iter().filter_map(|record| self.of(record)).collect();
        let [estimate] = values.quantiles_with_misses([q], records.len() as u64 - values.count());
        estimate
    }

    /// `None` is a wait that never ended.
    fn of(self, record: &Record) -> Option<f64> {
        let if_ok = |value: Option<f64>| value.filter(|_| record.outcome == Outcome::Ok);
        // A server that ignores `stream` has no first token, yet its caller's wait did end.
        let was_not_streamed = record.ttft_ms.is_none() && record.finish_reason.as_deref() == Some("stop");
        match self {
            Self::Ttft | Self::Ttfv if was_not_streamed && record.output_tokens > Some(0) => if_ok(record.e2e_ms),
            Self::Ttft => record.ttft_ms,
            Self::Ttfv => record.ttfv_ms,
            Self::E2e => if_ok(record.e2e_ms),
            // An answer that came in one burst has no other speed than this.
            Self::Tps => if_ok(record.tps.or(record.e2e_tps)).or(Some(0.0)),
            Self::E2eTps => if_ok(record.e2e_tps).or(Some(0.0)),
        }
    }
}
