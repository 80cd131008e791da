//! Where things were left and who asked for a pause: all that is worth telling other replicas.

use std::time::{Duration, Instant};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Router;
use super::recent::Recent;
use crate::measure::Text;

/// How long a prompt is taken to stay cached. Providers promise five to ten minutes, and often keep it longer.
pub const CACHE_LIFE: Duration = Duration::from_secs(15 * 60);
/// A longer Retry-After is cut to this, so that one wrong header cannot take an upstream out for a day.
pub const LONGEST_COOLDOWN: Duration = Duration::from_secs(3600);

/// Something that one replica has learned and the others should know. It holds hashes and upstreams' names only.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Stored { key: u64, upstream: Text },
    Conversation { key: u64, upstream: Text, prompt_tokens: u32 },
    Cooldown { key: u64, is_personal: bool, pause: Duration },
}

/// Takes the router's news. It is called under the router's lock, so it must not block.
pub type Outbox = Box<dyn Fn(News) + Send>;

pub struct Memory {
    pub stored: Recent<usize>,
    pub conversations: Recent<Home>,
    /// When each pause ends. Clients' own keys have a table apart, so that a flood of them pushes out nothing else.
    cooldowns: Recent<f64>,
    personal_cooldowns: Recent<f64>,
}

/// Where a conversation's last turn went.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    pub slot: u32,
    pub prompt_tokens: u32,
    pub at: f64,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            stored: Recent::new(100_000),
            conversations: Recent::new(50_000),
            cooldowns: Recent::new(1_000),
            personal_cooldowns: Recent::new(10_000),
        }
    }
}

impl Memory {
    pub fn home(&self, conversation: u64, now: f64) -> Option<Home> {
        self.conversations.get(conversation).copied().filter(|home| now - home.at < CACHE_LIFE.as_secs_f64())
    }

    /// When the pause ends that an upstream asked for: of everyone, or of the holder of this key. `None` unless that is
    /// after `after`.
    pub fn cooldown(&self, upstream: u64, model: u64, credential: Option<u64>, after: f64) -> Option<f64> {
        let find = |table: &Recent<f64>, credential| {
            (!table.is_empty()).then(|| table.get(cooldown_key(upstream, model, credential)).copied()).flatten()
        };
        let personal = credential.and_then(|credential| find(&self.personal_cooldowns, Some(credential)));
        find(&self.cooldowns, None).into_iter().chain(personal).filter(|&until| until > after).reduce(f64::max)
    }

    pub fn cool_down(&mut self, key: u64, is_personal: bool, pause: Duration, now: f64) {
        let table = if is_personal { &mut self.personal_cooldowns } else { &mut self.cooldowns };
        let until = now + pause.min(LONGEST_COOLDOWN).as_secs_f64();
        table.insert(key, table.get(key).map_or(until, |earlier| earlier.max(until)));
    }
}

pub fn stored_key(id: &str) -> u64 {
    xxh3_64(id.as_bytes())
}

/// Providers limit each model on its own, so a pause is for one model too.
pub fn cooldown_key(upstream: u64, model: u64, credential: Option<u64>) -> u64 {
    let key = xxh3_64_with_seed(&model.to_le_bytes(), upstream);
    credential.map_or(key, |credential| xxh3_64_with_seed(&credential.to_le_bytes(), key))
}

impl Router {
    pub fn set_outbox(&mut self, outbox: Option<Outbox>) {
        self.outbox = outbox;
    }

    /// Takes in what another replica has learned. News of an upstream that is not configured here is dropped.
    pub fn absorb(&mut self, news: &News, now: Instant) {
        let now = self.clock.start(now);
        match *news {
            News::Stored { key, ref upstream } => {
                if let Some(slot) = self.slot_of(upstream) {
                    self.memory.stored.insert(key, slot);
                }
            }
            News::Conversation { key, ref upstream, prompt_tokens } => {
                if let Some(slot) = self.slot_of(upstream) {
                    self.memory.conversations.insert(key, Home { slot: slot as u32, prompt_tokens, at: now });
                }
            }
            News::Cooldown { key, is_personal, pause } => self.memory.cool_down(key, is_personal, pause, now),
        }
    }

    /// The name of the upstream that holds this response or conversation, if that is known.
    pub fn home_of(&self, stored_id: &str) -> Option<&str> {
        self.memory.stored.get(stored_key(stored_id)).map(|&slot| self.upstreams[slot].name.as_str())
    }

    /// Whether this stored state's home is unknown, and could be more than one upstream.
    pub fn would_ask_for_stored(&self, key: u64) -> bool {
        self.has_several_upstreams() && self.memory.stored.get(key).is_none()
    }

    pub fn would_ask_for_conversation(&self, key: u64, now: Instant) -> bool {
        self.pools.iter().any(|pool| pool.members.len() > 1) && self.memory.home(key, self.clock.read(now)).is_none()
    }

    pub(super) fn has_several_upstreams(&self) -> bool {
        self.probe_pools.len() > 1
    }

    pub(super) fn announce(&self, news: impl FnOnce() -> News) {
        if let Some(outbox) = &self.outbox {
            outbox(news());
        }
    }
}
