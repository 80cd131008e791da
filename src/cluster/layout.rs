//! What is kept in Redis. Every key expires, and holds hashes, sizes and upstreams' names only.

use std::time::Duration;

use redis::{Cmd, Pipeline};

use crate::route::{CACHE_LIFE, LONGEST_COOLDOWN, News};

/// As long as providers keep a stored response.
const STORED_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// A stream, so that each replica reads each cooldown once, and one that starts later still finds it.
const COOLDOWNS: &str = "firstlight:cooldowns";
const MOST_COOLDOWNS: usize = 10_000;
const COOLDOWNS_PER_READ: usize = 1_000;

/// Something that can be looked up.
#[derive(Clone, Copy)]
pub enum Question {
    Stored(u64),
    Conversation(u64),
}

/// The server's time in seconds and microseconds, and the stream's new entries, each an id and its fields.
pub type Polled = ((u64, u64), Option<Vec<(String, Vec<(String, Vec<String>)>)>>);

/// How far the cooldowns have been read.
pub struct Cursor(String);

impl Question {
    pub fn command(self) -> Cmd {
        Cmd::get(self.key())
    }

    /// `None` if something else wrote the value.
    pub fn read(self, value: &str) -> Option<News> {
        match self {
            Self::Stored(key) => Some(News::Stored { key, upstream: value.into() }),
            Self::Conversation(key) => {
                let (tokens, upstream) = value.split_once(' ')?;
                Some(News::Conversation { key, upstream: upstream.into(), prompt_tokens: tokens.parse().ok()? })
            }
        }
    }

    fn key(self) -> String {
        match self {
            Self::Stored(key) => format!("firstlight:stored:{key:016x}"),
            Self::Conversation(key) => format!("firstlight:conversation:{key:016x}"),
        }
    }
}

/// Adds the commands that publish news of this age, unless it is out of date.
pub fn write(pipeline: &mut Pipeline, news: &News, age: Duration) {
    let life = match news {
        News::Stored { .. } => STORED_LIFE,
        News::Conversation { .. } => CACHE_LIFE,
        News::Cooldown { pause, .. } => *pause,
    };
    let left = life.saturating_sub(age).as_millis() as u64;
    match news {
        _ if left == 0 => {}
        News::Stored { key, upstream } => {
            pipeline.pset_ex(Question::Stored(*key).key(), upstream.as_str(), left).ignore();
        }
        News::Conversation { key, upstream, prompt_tokens } => {
            pipeline.pset_ex(Question::Conversation(*key).key(), format!("{prompt_tokens} {upstream}"), left).ignore();
        }
        News::Cooldown { key, is_personal, .. } => {
            let add = pipeline.cmd("XADD").arg((COOLDOWNS, "MAXLEN", "~", MOST_COOLDOWNS, "*"));
            add.arg((if *is_personal { "client" } else { "all" }, format!("{key:016x}"), "ms", left)).ignore();
            pipeline.expire(COOLDOWNS, LONGEST_COOLDOWN.as_secs() as i64).ignore();
        }
    }
}

impl Cursor {
    pub fn at_start() -> Self {
        Self("0".into())
    }

    /// Adds the two commands that answer with a [`Polled`].
    pub fn poll(&self, pipeline: &mut Pipeline) {
        pipeline.cmd("TIME").cmd("XREAD").arg(("COUNT", COOLDOWNS_PER_READ, "STREAMS", COOLDOWNS, &self.0));
    }

    /// The cooldowns that still last. Their age is on the server's clock, so replicas' clocks need not agree.
    pub fn advance(&mut self, ((seconds, micros), streams): Polled) -> Vec<News> {
        let now = seconds.saturating_mul(1000).saturating_add(micros / 1000);
        let entries = streams.into_iter().flatten().flat_map(|(_, entries)| entries);
        let cooldowns = entries.filter_map(|(id, fields)| {
            self.0 = id;
            let written: u64 = self.0.split('-').next()?.parse().ok()?;
            let [scope, key, _, millis] = fields.as_slice() else { return None };
            let left = written.saturating_add(millis.parse().ok()?).checked_sub(now)?;
            let key = u64::from_str_radix(key, 16).ok()?;
            Some(News::Cooldown { key, is_personal: scope == "client", pause: Duration::from_millis(left) })
        });
        cooldowns.collect()
    }
}
