//! Counts an answer's tool calls, and those whose arguments are not JSON.

use xxhash_rust::xxh3::xxh3_64;

use super::syntax::Syntax;
use crate::wire::Str;

/// How many calls can take arguments at once. The oldest makes room for a new one.
const MAX_OPEN: usize = 32;

#[derive(Default)]
pub struct Tools {
    open: Vec<Call>,
    count: u32,
    closed_invalid: u32,
}

struct Call {
    /// Its choice, and its index there.
    place: (u32, u32),
    id: Option<u64>,
    arguments: Syntax,
}

impl Tools {
    /// A name has come. Some providers repeat it with every piece, and some give every call the same index.
    pub fn begin(&mut self, choice: u32, index: u32, id: Str<'_>) {
        let id = (!id.is_empty()).then(|| xxh3_64(id.escaped()));
        let earlier = self.open.iter().position(|call| call.place == (choice, index));
        if earlier.is_some_and(|earlier| self.open[earlier].is_continued_by(id)) {
            return;
        }
        if let Some(closing) = earlier.or((self.open.len() == MAX_OPEN).then_some(0)) {
            let closed = self.open.remove(closing);
            self.closed_invalid = self.closed_invalid.saturating_add(closed.is_invalid(true).into());
        }
        self.open.push(Call { place: (choice, index), id, arguments: Syntax::default() });
        self.count = self.count.saturating_add(1);
    }

    /// Arguments of a call that never began belong to a tool that the provider runs itself.
    pub fn add_arguments(&mut self, choice: u32, index: u32, text: Str<'_>) {
        if let Some(call) = self.open.iter_mut().rfind(|call| call.place == (choice, index)) {
            text.chars().for_each(|character| call.arguments.push(character));
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Unfinished arguments are the model's fault only if the answer `has_finished`.
    pub fn invalid(&self, has_finished: bool) -> u32 {
        self.closed_invalid.saturating_add(self.open.iter().filter(|call| call.is_invalid(has_finished)).count() as u32)
    }
}

impl Call {
    fn is_continued_by(&self, id: Option<u64>) -> bool {
        match id {
            Some(_) => id == self.id,
            None => !self.arguments.is_complete() && (self.id.is_some() || !self.arguments.is_empty()),
        }
    }

    /// No arguments at all is how many providers call a tool that takes none.
    fn is_invalid(&self, has_ended: bool) -> bool {
        self.arguments.is_invalid() || has_ended && !self.arguments.is_complete() && !self.arguments.is_empty()
    }
}
