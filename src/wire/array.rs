//! One growing JSON array, which is how Gemini streams without `alt=sse`.

/// Finds the end of each object in the array, however the stream is cut into reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Boundary {
    depth: u32,
    in_string: bool,
    escaped: bool,
}

impl Boundary {
    /// How many of `bytes` complete the current object. `None` if it goes on after them.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|&byte| self.closes_object(byte)).map(|last| last + 1)
    }

    fn closes_object(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' => self.depth = self.depth.saturating_add(1),
            b'}' if self.depth > 0 => {
                self.depth -= 1;
                return self.depth == 0;
            }
            _ => {}
        }
        false
    }
}

/// The object that `piece` ends in, without the bracket or comma before it.
pub fn object(piece: &[u8]) -> &[u8] {
    &piece[memchr::memchr(b'{', piece).unwrap_or(piece.len())..]
}
