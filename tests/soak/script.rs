//! What happens to each request. It follows from the seed alone, so a client can work out what it should have got.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::chat;
use crate::support::net::{HTTP1, HTTP1_TLS, HTTP2, HTTP2_TLS, Protocol};

pub const UPSTREAMS: [(&str, Protocol); 4] = [("h1", HTTP1), ("h2", HTTP2), ("h1s", HTTP1_TLS), ("h2s", HTTP2_TLS)];
/// Each upstream also has a route of its own, under its name.
pub const POOLS: [&str; 2] = ["pool", "hedged"];
/// A storm of 429s lasts for this many requests. Each upstream has one in turn, then all do, then there is a calm.
const STORM: u64 = 100;
const STORM_CYCLE: u64 = 25;
/// Larger than the window of a client that speaks HTTP/2.
const LARGE: usize = 200 << 10;

#[derive(Clone, Copy)]
pub struct Script {
    pub seed: u64,
}

#[derive(Debug)]
pub struct Ask {
    pub route: &'static str,
    pub http2: bool,
    pub kind: Kind,
    pub manner: Manner,
    large_prompt: bool,
    large_answer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Streamed,
    Whole,
    Upload,
}

/// How a client behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    Patient,
    Slow,
    StopsReading,
    StopsSending,
    LeavesWhileSending,
    LeavesWhileWaiting,
    LeavesWhileReading,
    /// Sends bytes that are not HTTP on another connection first.
    AfterGarbage,
}

/// How an upstream behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Sound,
    Late,
    GoesAway,
    Throttled,
    ServerError,
    ErrorEvent,
    EndsEarly,
    GarbageBody,
    GarbageHead,
    Refuses,
    Resets,
    HangsUp,
    Stalls,
}

/// What an upstream sends before it ends, or breaks off.
pub struct Reply {
    pub fate: Fate,
    /// `None` if not even the head is sent.
    pub status: Option<u16>,
    pub pieces: Vec<Vec<u8>>,
}

impl Fate {
    pub fn breaks_off(self) -> bool {
        matches!(self, Self::GarbageHead | Self::Refuses | Self::Resets | Self::HangsUp | Self::Stalls)
    }

    pub fn is_sound(self) -> bool {
        matches!(self, Self::Sound | Self::Late | Self::GoesAway)
    }
}

fn pick<T: Copy>(random: &mut SmallRng, weighted: &[(T, u32)]) -> T {
    weighted.choose_weighted(random, |&(_, weight)| weight).unwrap().0
}

impl Script {
    fn random(self, number: u64, who: &str) -> SmallRng {
        SmallRng::seed_from_u64(xxh3_64_with_seed(format!("{number} {who}").as_bytes(), self.seed))
    }

    pub fn ask(self, number: u64) -> Ask {
        use Manner::*;
        let random = &mut self.random(number, "client");
        let route = if random.random() { POOLS.choose(random).unwrap() } else { &UPSTREAMS.choose(random).unwrap().0 };
        let manners = [
            (Patient, 894),
            (Slow, 30),
            (StopsReading, 2),
            (StopsSending, 2),
            (LeavesWhileSending, 12),
            (LeavesWhileWaiting, 25),
            (LeavesWhileReading, 30),
            (AfterGarbage, 5),
        ];
        let manner = pick(random, &manners);
        Ask {
            route,
            http2: random.random(),
            kind: pick(random, &[(Kind::Streamed, 80), (Kind::Whole, 15), (Kind::Upload, 5)]),
            manner,
            large_prompt: random.random_ratio(1, 100),
            large_answer: manner == StopsReading || random.random_ratio(1, if manner == Slow { 5 } else { 200 }),
        }
    }

    /// Every request has a prompt of its own, so that tables keyed by it would grow.
    pub fn request_body(self, number: u64) -> String {
        let ask = self.ask(number);
        let prompt = format!("request {number} {}", "x".repeat(if ask.large_prompt { LARGE } else { 100 }));
        let body = chat::body(&format!("model-{}", number % 3), &prompt);
        if ask.kind == Kind::Streamed { body } else { body.replace("\"stream\":true,", "") }
    }

    /// Every piece of output names its request and its upstream, so that bytes from anywhere else show.
    pub fn reply(self, number: u64, upstream: usize) -> Reply {
        use Fate::*;
        let (ask, name) = (self.ask(number), UPSTREAMS[upstream].0);
        let random = &mut self.random(number, name);
        let fates = [
            (Sound, 880),
            (Late, 30),
            (GoesAway, 3),
            (ServerError, 15),
            (ErrorEvent, 10),
            (EndsEarly, 10),
            (GarbageBody, 10),
            (GarbageHead, 4),
            (Refuses, 10),
            (Resets, 20),
            (HangsUp, 4),
            (Stalls, 4),
        ];
        let storm = (number / STORM % STORM_CYCLE) as usize;
        let fate = if [upstream * 2, UPSTREAMS.len() * 2].contains(&storm) { Throttled } else { pick(random, &fates) };

        let padding = "x".repeat(if ask.large_answer { LARGE } else { 0 });
        let text = |index| format!("{name} {number} {index}{}", if index == 0 { &padding } else { "" });
        let mut pieces: Vec<Vec<u8>> = if ask.kind == Kind::Streamed {
            let tokens = (0..random.random_range(1..8)).map(|index| chat::token(&text(index)));
            [chat::ROLE.into()].into_iter().chain(tokens).chain([chat::FINISH.into()]).map(String::into_bytes).collect()
        } else {
            let whole = chat::WHOLE.replace("hello", &text(0)).into_bytes();
            whole.chunks(whole.len() / 3).map(Vec::from).collect()
        };
        let cut = random.random_range(0..pieces.len());
        let status = match fate {
            Sound | Late | GoesAway => Some(200),
            Throttled | ServerError => {
                pieces = vec![format!("{{\"error\":{{\"message\":\"{name} {number}\"}}}}").into()];
                Some(if fate == Throttled { 429 } else { 500 })
            }
            GarbageHead | Refuses => None,
            Resets | HangsUp | Stalls if random.random_ratio(1, 4) => None,
            Resets | HangsUp | Stalls | ErrorEvent | EndsEarly | GarbageBody => {
                pieces.truncate(cut);
                pieces.extend((fate == ErrorEvent).then(|| chat::ERROR.into()));
                pieces.extend((fate == GarbageBody).then(|| random.random_iter().take(500).collect()));
                Some(200)
            }
        };
        Reply { fate, status, pieces }
    }
}

/// A request's number travels as its trace id, which reaches both the upstream and the record.
pub fn traceparent(number: u64) -> String {
    format!("00-1{number:031x}-0000000000000001-00")
}

pub fn number_in(trace_id: &str) -> u64 {
    u64::from_str_radix(&trace_id[1..32], 16).unwrap()
}
