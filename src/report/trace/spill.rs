//! Calls waiting to be added up. All calls of one trace go to the same part, so that the parts can be added up one at
//! a time. A part moves from memory to a temporary file when it grows.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::chain::{Chain, ChainKey};

/// Each holds 80,000 of ten million traces. The default limit of open files on macOS is 256.
const PARTS: u64 = 128;

pub struct Spill {
    parts: Vec<BufWriter<SpooledTempFile>>,
}

impl Spill {
    pub fn new(bytes_in_memory: usize) -> Self {
        let part = |_| BufWriter::with_capacity(1 << 15, SpooledTempFile::new(bytes_in_memory / PARTS as usize));
        Self { parts: (0..PARTS).map(part).collect() }
    }

    pub fn write(&mut self, group: usize, trace: &str, mut call: Chain) -> io::Result<()> {
        let part = &mut self.parts[(xxh3_64(trace.as_bytes()) % PARTS) as usize];
        part.write_all([group, trace.len()].map(|number| (number as u32).to_le_bytes()).as_flattened())?;
        part.write_all(trace.as_bytes())?;
        part.write_all(call.numbers().map(|number| number.to_le_bytes()).as_flattened())
    }

    /// Visits every whole chain.
    pub fn drain(self, mut visit: impl FnMut(ChainKey, Chain)) -> io::Result<()> {
        let mut chains = HashMap::<ChainKey, Chain>::new();
        for part in self.parts {
            let mut part = BufReader::with_capacity(1 << 16, part.into_inner()?);
            part.rewind()?;
            while !part.fill_buf()?.is_empty() {
                let (key, call) = read(&mut part)?;
                chains.entry(key).and_modify(|chain| chain.join(&call)).or_insert(call);
            }
            chains.drain().for_each(|(key, chain)| visit(key, chain));
        }
        Ok(())
    }
}

fn read(part: &mut impl Read) -> io::Result<(ChainKey, Chain)> {
    let [group, length] = words(part)?.map(|word| u32::from_le_bytes(word) as usize);
    let mut trace = smallvec::smallvec![0; length];
    part.read_exact(&mut trace)?;
    let mut call = Chain::default();
    call.numbers().into_iter().zip(words::<8, 10>(part)?).for_each(|(number, word)| *number = f64::from_le_bytes(word));
    Ok((ChainKey { group, trace }, call))
}

fn words<const SIZE: usize, const COUNT: usize>(part: &mut impl Read) -> io::Result<[[u8; SIZE]; COUNT]> {
    let mut words = [[0; SIZE]; COUNT];
    part.read_exact(words.as_flattened_mut()).map(|()| words)
}
