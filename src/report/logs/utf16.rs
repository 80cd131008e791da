//! UTF-16 to UTF-8, as it is read.

use std::io::{self, Cursor, Read};

pub struct Decoder<R> {
    input: R,
    unit: fn([u8; 2]) -> u16,
    /// The first half of a surrogate pair whose second half has not been read yet.
    held: Option<u16>,
    decoded: Cursor<String>,
}

impl<R> Decoder<R> {
    pub fn new(input: R, unit: fn([u8; 2]) -> u16) -> Self {
        Self { input, unit, held: None, decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            let mut bytes = Vec::new();
            self.input.by_ref().take(1 << 16).read_to_end(&mut bytes)?;
            let pairs = bytes.as_chunks().0.iter().copied();
            let mut units: Vec<u16> = self.held.take().into_iter().chain(pairs.map(self.unit)).collect();
            self.held = units.pop_if(|last| (0xd800..0xdc00).contains(last));
            self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.decoded.read(buffer)
    }
}
