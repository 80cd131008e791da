//! What is wrong with a configuration, in words that are safe to log.

/// One message with the place, the cause and the fix. It never quotes a line, a URL or a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// A user's text for a message. Keys get pasted into the wrong places, so whatever resembles one is withheld.
pub fn quote(text: &str) -> String {
    if resembles_key(text) {
        return "(not shown: it looks like a key)".to_owned();
    }
    let shown: String = text.chars().take(200).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}`")
}

pub(super) fn resembles_key(text: &str) -> bool {
    let is_random = |run: &str| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
        run.len() >= 16 && (has(u8::is_ascii_digit) || has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase))
    };
    text.split(['/', ' ', '=']).any(|part| part.starts_with("sk-"))
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

/// The fix for a word that is none of `known`: the nearest of them, or else all of them.
pub(super) fn suggest(word: &str, known: &[&str]) -> String {
    let word: String = word.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |candidate: &str| {
        let spelling = strsim::normalized_damerau_levenshtein(&word, candidate);
        let shares_part = word.len() >= 3 && (candidate.contains(&word) || word.contains(candidate));
        if shares_part { spelling.max(0.6 + spelling / 10.0) } else { spelling }
    };
    // Reversed, so that the first of equals wins.
    let nearest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|nearest| likeness(nearest) >= 0.5) {
        Some(nearest) => format!("Did you mean `{nearest}`?"),
        None => format!("Use one of: {}.", known.join(", ")),
    }
}
