//! Chains that do not fit in memory. All parts of one trace go to the same temporary file, so that the files can be
//! added up one at a time.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use xxhash_rust::xxh3::xxh3_64;

use super::chain::{Chain, ChainKey};
use crate::measure::Text;

/// Each holds 80,000 of ten million traces. The default limit of open files on macOS is 256.
const FILES: u64 = 128;

#[derive(Default)]
pub struct Spill {
    files: Vec<BufWriter<File>>,
}

impl Spill {
    pub fn write(&mut self, chains: impl Iterator<Item = (ChainKey, Chain)>) -> io::Result<()> {
        while self.files.len() < FILES as usize {
            self.files.push(BufWriter::with_capacity(1 << 16, tempfile::tempfile()?));
        }
        for (ChainKey { group, trace }, mut chain) in chains {
            let file = &mut self.files[(xxh3_64(trace.as_bytes()) % FILES) as usize];
            file.write_all(&(group as u32).to_le_bytes())?;
            file.write_all(&(trace.len() as u32).to_le_bytes())?;
            file.write_all(trace.as_bytes())?;
            file.write_all(chain.numbers().map(|number| number.to_le_bytes()).as_flattened())?;
        }
        Ok(())
    }

    /// Visits every whole chain, of those written and those still `open`.
    pub fn drain(
        mut self,
        mut open: HashMap<ChainKey, Chain>,
        mut visit: impl FnMut(ChainKey, Chain),
    ) -> io::Result<()> {
        if !self.files.is_empty() {
            self.write(open.drain())?;
        }
        for file in self.files {
            let mut file = BufReader::with_capacity(1 << 16, file.into_inner()?);
            file.rewind()?;
            while !file.fill_buf()?.is_empty() {
                let (key, part) = read(&mut file)?;
                open.entry(key).and_modify(|chain| chain.join(&part)).or_insert(part);
            }
            open.drain().for_each(|(key, chain)| visit(key, chain));
        }
        open.into_iter().for_each(|(key, chain)| visit(key, chain));
        Ok(())
    }
}

fn read(file: &mut impl Read) -> io::Result<(ChainKey, Chain)> {
    let group = u32::from_le_bytes(bytes(file)?) as usize;
    let mut trace: smallvec::SmallVec<[u8; 32]> = smallvec::smallvec![0; u32::from_le_bytes(bytes(file)?) as usize];
    file.read_exact(&mut trace)?;
    let mut chain = Chain::default();
    for number in chain.numbers() {
        *number = f64::from_le_bytes(bytes(file)?);
    }
    Ok((ChainKey { group, trace: Text::from_utf8(trace).map_err(io::Error::other)? }, chain))
}

fn bytes<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).map(|()| bytes)
}
