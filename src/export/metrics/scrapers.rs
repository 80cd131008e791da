//! When each Prometheus last scraped.
//!
//! `rate()` and `increase()` cannot see what a series had at its first sample, and many series of failures never get
//! past 1. So a Prometheus is shown a new series as zero once, and its value from the next scrape on.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Instant;

use http::request::Parts;
use xxhash_rust::xxh3::xxh3_64;

const REMEMBERED: usize = 64;

/// A client that stores what it scrapes. The query string tells apart several behind one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scraper {
    address: IpAddr,
    query: u64,
}

impl Scraper {
    /// `None` for a client that is not Prometheus or an agent like it.
    pub fn of(address: IpAddr, request: &Parts) -> Option<Self> {
        let query = xxh3_64(request.uri.query().unwrap_or_default().as_bytes());
        request.headers.contains_key("x-prometheus-scrape-timeout-seconds").then_some(Self { address, query })
    }
}

#[derive(Default)]
pub struct Scrapers(HashMap<Scraper, Instant>);

impl Scrapers {
    /// Notes a scrape, and gives the time of the one before. An unknown scraper may have seen any series already, and
    /// would take a zero for a restart.
    pub fn scrape(&mut self, scraper: Scraper, now: Instant) -> Option<Instant> {
        let before = self.0.insert(scraper, now);
        if self.0.len() > REMEMBERED {
            let oldest = self.0.values().min().copied();
            self.0.retain(|_, last| Some(*last) != oldest);
        }
        before
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_the_latest_scrapers_are_remembered() {
        let (mut scrapers, start) = (Scrapers::default(), Instant::now());
        let scraper = |query| Scraper { address: [127, 0, 0, 1].into(), query };
        let at = |second| start + Duration::from_secs(second);
        for number in 0..1000 {
            scrapers.scrape(scraper(number), at(number));
        }
        assert_eq!(scrapers.0.len(), REMEMBERED);
        assert_eq!([999, 0].map(|number| scrapers.scrape(scraper(number), at(1000))), [Some(at(999)), None]);
    }
}
