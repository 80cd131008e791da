//! Tells the answer itself from leading whitespace and from a leading `<think>` block, whose tags can be split anywhere.

use crate::wire::Str;

const OPEN: &[u8] = b"<think>";
const CLOSE: &[u8] = b"</think>";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Think {
    #[default]
    Blank,
    /// This much of the opening tag has come. It may yet turn out to be the answer.
    Opening(u8),
    /// Inside the block, after this much of the closing tag.
    Inside(u8),
    Closed,
    Answering,
}

impl Think {
    pub fn after(self, text: Str<'_>) -> Self {
        let mut state = self;
        for character in text.chars() {
            let continues = |tag: &[u8], matched: u8| char::from(tag[usize::from(matched)]) == character;
            let completes = |tag: &[u8], matched: u8| continues(tag, matched) && usize::from(matched) + 1 == tag.len();
            state = match state {
                Self::Blank | Self::Closed if character.is_whitespace() => state,
                Self::Blank if character == '<' => Self::Opening(1),
                Self::Opening(matched) if completes(OPEN, matched) => Self::Inside(0),
                Self::Opening(matched) if continues(OPEN, matched) => Self::Opening(matched + 1),
                Self::Inside(matched) if completes(CLOSE, matched) => Self::Closed,
                Self::Inside(matched) if continues(CLOSE, matched) => Self::Inside(matched + 1),
                Self::Inside(_) => Self::Inside(u8::from(character == '<')),
                _ => return Self::Answering,
            };
        }
        state
    }

    /// Whether `text` completes an opening tag that has begun.
    pub fn opens_block(self, text: Str<'_>) -> bool {
        let Self::Opening(matched) = self else { return false };
        let missing = &OPEN[usize::from(matched)..];
        text.chars().take(missing.len()).eq(missing.iter().copied().map(char::from))
    }
}
