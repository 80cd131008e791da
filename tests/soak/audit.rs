//! Compares what clients got with what upstreams sent, and both with the records.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Mutex;

use serde::Deserialize;

use super::clients::Got;
use super::script::{Manner, POOLS, Script, UPSTREAMS, number_in};
use crate::support::client::Answer;

pub struct Audit {
    pub script: Script,
    requests: Mutex<Vec<Seen>>,
    counts: Mutex<BTreeMap<String, u64>>,
    faults: Mutex<Vec<String>>,
}

/// What is known of a request from outside the proxy.
#[derive(Clone, Default)]
struct Seen {
    reached_upstream: bool,
    head: Option<Head>,
    /// The client stayed, and was left with a broken answer or with none.
    failed: bool,
    /// The client read a sound answer to its end.
    succeeded: bool,
    records: u32,
}

#[derive(Clone)]
struct Head {
    id: String,
    status: u16,
    upstream: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct Record {
    id: String,
    trace_id: String,
    upstream: Option<String>,
    status: Option<u16>,
    outcome: String,
    attempts: Vec<Attempt>,
}

#[derive(Debug, Deserialize)]
struct Attempt {
    reason: String,
}

fn index_of(upstream: &str) -> usize {
    UPSTREAMS.iter().position(|&(name, _)| name == upstream).unwrap()
}

impl Audit {
    pub fn new(script: Script, requests: u64) -> Self {
        let requests = Mutex::new(vec![Seen::default(); requests as usize]);
        Self { script, requests, counts: Mutex::default(), faults: Mutex::default() }
    }

    pub fn count(&self, what: impl Into<String>) {
        *self.counts.lock().unwrap().entry(what.into()).or_default() += 1;
    }

    pub fn fault(&self, what: String) {
        self.faults.lock().unwrap().push(what);
    }

    pub fn reached_upstream(&self, number: u64) {
        self.requests.lock().unwrap()[number as usize].reached_upstream = true;
    }

    /// Each client must have got exactly one upstream's bytes, or a failure that it can see.
    pub fn judge(&self, number: u64, got: &Got) {
        let (answer, label) = match got {
            Got::Whole(answer) if answer.upstream().is_none() => (Some(answer), "an error of the proxy's own"),
            Got::Whole(answer) => (Some(answer), "one upstream's answer, whole"),
            Got::Broken(answer) => (Some(answer), "the start of one upstream's answer, then a break"),
            Got::Enough(answer) => (answer.as_ref(), "as much as it waited for"),
            Got::NoHead(_) => (None, "a break before the head"),
        };
        self.count(format!("got: {label}"));
        let verdict = match (got, answer) {
            (Got::NoHead(error), _) => Err(format!("no head: {error:?}")),
            (_, Some(answer)) => self.check_bytes(number, answer, matches!(got, Got::Whole(_))),
            (_, None) => Ok(false),
        };
        let seen = &mut self.requests.lock().unwrap()[number as usize];
        seen.head = answer.map(|answer| Head {
            id: answer.header("x-firstlight-id").unwrap_or_default().into(),
            status: answer.status,
            upstream: answer.upstream().map(index_of),
        });
        seen.failed = matches!(got, Got::Broken(_)) || matches!(got, Got::Whole(own) if own.upstream().is_none());
        match verdict {
            Ok(succeeded) => seen.succeeded = succeeded,
            Err(fault) => self.fault(format!("request {number} {:?}: {fault}", self.script.ask(number))),
        }
    }

    /// Whether this is all of a sound answer.
    fn check_bytes(&self, number: u64, answer: &Answer, ended: bool) -> Result<bool, String> {
        let Some(upstream) = answer.upstream() else {
            let stalled = self.script.ask(number).manner == Manner::StopsSending;
            let is_expected = matches!(answer.status, 502 | 504) || (stalled && answer.status == 400);
            return match is_expected && (!ended || answer.own_error().is_some()) {
                true => Ok(false),
                false => Err(format!("the proxy answered {}: {}", answer.status, answer.text())),
            };
        };
        let reply = self.script.reply(number, index_of(upstream));
        let sent = reply.pieces.concat();
        if reply.status != Some(answer.status) || !sent.starts_with(&answer.body) {
            Err(format!("it got a status or bytes that {upstream} did not send"))
        } else if ended && (reply.fate.breaks_off() || answer.body.len() < sent.len()) {
            Err(format!("a part of {upstream}'s answer ({:?}) passed for the whole", reply.fate))
        } else {
            Ok(ended && reply.fate.is_sound())
        }
    }

    /// Each request must have exactly one record, which agrees with what its client saw. Returns how many there are.
    pub fn check_records(&self, log: impl BufRead) -> u64 {
        let mut requests = self.requests.lock().unwrap();
        for line in log.lines().map(Result::unwrap) {
            let record: Record = serde_json::from_str(&line).unwrap();
            let number = number_in(&record.trace_id);
            let seen = &mut requests[number as usize];
            seen.records += 1;
            self.count(format!("outcome: {}", record.outcome));
            record.attempts.iter().for_each(|attempt| self.count(format!("attempt: {}", attempt.reason)));
            if let Some(fault) = self.disagreement(number, seen, &record) {
                self.fault(format!("request {number} {:?}: {fault}: {line}", self.script.ask(number)));
            }
        }
        for (number, seen) in requests.iter().enumerate() {
            match seen.records {
                1 => {}
                0 if seen.head.is_none() && !seen.reached_upstream => self.count("client: left before it was heard"),
                count => self.fault(format!("request {number} has {count} records")),
            }
        }
        requests.iter().map(|seen| u64::from(seen.records)).sum()
    }

    fn disagreement(&self, number: u64, seen: &Seen, record: &Record) -> Option<&'static str> {
        let head = seen.head.as_ref()?;
        let names_another = head.upstream.is_some() && record.upstream.as_deref().map(index_of) != head.upstream;
        let ask = self.script.ask(number);
        // An HTTP/2 connection that is closed for one request's sake fails others too, and a stalled machine can
        // cause a timeout. Nothing else excuses the failure of a sound exchange.
        let is_undisturbed = |upstream: usize| {
            let reads_on = matches!(ask.manner, Manner::Patient | Manner::Slow | Manner::AfterGarbage);
            reads_on && !UPSTREAMS[upstream].1.http2 && self.script.reply(number, upstream).fate.is_sound()
        };
        let upstream = head.upstream.or_else(|| (!POOLS.contains(&ask.route)).then(|| index_of(ask.route)));
        let is_unfinished = head.upstream.is_none_or(|upstream| self.script.reply(number, upstream).fate.breaks_off());
        if record.id != head.id || record.status != Some(head.status) || names_another {
            Some("the record tells of another answer")
        } else if seen.succeeded && record.outcome != "ok" {
            Some("a success is recorded as a failure")
        } else if is_unfinished && record.outcome == "ok" {
            Some("a failure is recorded as a success")
        } else if seen.failed && record.outcome != "timeout" && upstream.is_some_and(is_undisturbed) {
            Some("it failed without a cause")
        } else {
            None
        }
    }

    /// Prints the figures, and fails if anything was wrong.
    pub fn conclude(&self) {
        let (counts, faults) = (self.counts.lock().unwrap(), self.faults.lock().unwrap());
        counts.iter().for_each(|(what, count)| println!("{count:>8}  {what}"));
        println!("{:>8}  faults", faults.len());
        assert!(faults.is_empty(), "the first of them:\n{}", faults[..faults.len().min(20)].join("\n"));

        let requests = self.requests.lock().unwrap();
        assert!(requests.iter().filter(|seen| seen.succeeded).count() > requests.len() / 2, "most requests failed");
        for path in ["attempt: failover", "attempt: hedge", "attempt: reconnect", "outcome: timeout", "reload: bad"] {
            assert!(counts.contains_key(path), "the run never came to {path:?}; give it more requests");
        }
    }
}
