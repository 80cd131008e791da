//! One pass over the input, which yields the chosen requests and their tries.

use super::{Error, Query};
use crate::measure::Record;
use crate::report::group::Dimension;
use crate::report::input::Reading;
use crate::report::period::{Coverage, Period};
use crate::report::tries::{Regions, Try, tries};
use crate::wire::Api;

/// Requests put off to the end because an upstream's region was not yet known. Each takes about 1 KiB.
const MOST_PUT_OFF: usize = 10_000;

/// What a report counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    /// As the application lived through them.
    Requests,
    /// Each for its own upstream, on its own clock.
    Tries,
}

/// What the scan saw.
#[derive(Default)]
pub struct Seen {
    pub reading: Reading,
    pub matched: Coverage,
    pub not_inference: u64,
    /// Some request was counted as its several tries.
    pub has_split_requests: bool,
}

/// A request that passes the filter, or one of whose tries does.
pub struct Chosen<'a> {
    pub request: &'a Record,
    /// Those that pass the filter, if it had several.
    pub tries: &'a [Try],
}

impl Chosen<'_> {
    /// The request, if it is its own only try.
    pub fn only_try(&self) -> Option<&Record> {
        (self.request.attempts.len() <= 1).then_some(self.request)
    }

    pub fn for_each(&self, counting: Counting, mut visit: impl FnMut(&Record)) {
        if counting == Counting::Requests || self.only_try().is_some() {
            visit(self.request);
        } else {
            self.tries.iter().for_each(|tried| visit(&tried.record));
        }
    }
}

impl Query {
    /// A question about upstreams is answered from tries.
    pub(super) fn counting(&self) -> Counting {
        let is_about_upstreams = self.mentions(Dimension::Upstream) || self.mentions(Dimension::Region);
        if is_about_upstreams { Counting::Tries } else { Counting::Requests }
    }

    /// Visits the requests in `period` that pass the filter; when counting tries, those with a try that does.
    pub(super) fn scan(
        &self,
        period: &Period,
        counting: Counting,
        mut visit: impl FnMut(Chosen),
    ) -> Result<Seen, Error> {
        let (every_api, needs_regions) = (self.mentions(Dimension::Api), self.mentions(Dimension::Region));
        let (mut seen, mut matching_tries) = (Seen::default(), Vec::new());
        let mut choose = |request: &Record, regions: &Regions| {
            if request.api == Api::Other && !every_api {
                return seen.not_inference += u64::from(self.filter.matches(request));
            }
            let has_several = request.attempts.len() > 1;
            matching_tries.clear();
            if has_several {
                matching_tries.extend(tries(request, regions).filter(|tried| self.filter.matches(&tried.record)));
            }
            let is_split = has_several && counting == Counting::Tries;
            let matches = if is_split { !matching_tries.is_empty() } else { self.filter.matches(request) };
            if matches {
                seen.matched.add(request.time);
                seen.has_split_requests |= is_split;
                visit(Chosen { request, tries: &matching_tries });
            }
        };
        let (mut regions, mut put_off) = (Regions::default(), Vec::new());
        let reading = self.input.read(&self.sources, period, |request| {
            if needs_regions {
                regions.learn(request);
                if !regions.knows_all_of(request) && put_off.len() < MOST_PUT_OFF {
                    return put_off.push(request.clone());
                }
            }
            choose(request, &regions);
        })?;
        put_off.iter().for_each(|request| choose(request, &regions));
        Ok(Seen { reading, ..seen })
    }

    fn mentions(&self, dimension: Dimension) -> bool {
        self.by.contains(&dimension) || self.filter.names(dimension)
    }
}
