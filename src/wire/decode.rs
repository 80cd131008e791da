//! Undoes a `Content-Encoding` on a side copy, in steps of bounded size so that a bomb can be given up on.

use std::io::{self, Write};

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use zstd::stream::raw::{DParameter, Operation};

/// What brotli and zstd may produce in one step. flate2 has buffers of its own, of up to 64 KiB in all.
const STEP: usize = 8 << 10;
/// 8 MiB, the most that RFC 9659 lets a sender ask for.
const ZSTD_WINDOW_LOG: u32 = 23;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Identity,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    /// Any other, or several on top of each other.
    Unknown,
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Self {
        let values = headers.get_all(CONTENT_ENCODING).into_iter();
        let names = values.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
        let mut layers = names.map(Self::named).filter(|&layer| layer != Self::Identity);
        let first = layers.next().unwrap_or_default();
        if layers.next().is_some() { Self::Unknown } else { first }
    }

    fn named(name: &[u8]) -> Self {
        match &name.trim_ascii().to_ascii_lowercase()[..] {
            // A charset in this header is a common mistake, which clients ignore.
            b"" | b"identity" | b"none" | b"utf-8" => Self::Identity,
            b"gzip" | b"x-gzip" => Self::Gzip,
            b"deflate" => Self::Deflate,
            b"br" => Self::Brotli,
            b"zstd" => Self::Zstd,
            _ => Self::Unknown,
        }
    }

    /// A whole body, unless it is corrupt or decodes to more than `limit` bytes.
    pub fn decode(self, mut body: &[u8], limit: usize) -> Option<Vec<u8>> {
        let (mut decoder, mut plain) = (Decoder::new(self, *body.first()?).ok()?, Vec::new());
        while plain.len() <= limit {
            if !decoder.step(&mut body, &mut plain).ok()? {
                return Some(plain).filter(|plain| plain.len() <= limit);
            }
        }
        None
    }
}

pub enum Decoder {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Zlib(Box<ZlibDecoder<Vec<u8>>>),
    Deflate(Box<DeflateDecoder<Vec<u8>>>),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(zstd::stream::raw::Decoder<'static>),
}

impl Decoder {
    /// `first` is the body's first byte.
    pub fn new(encoding: Encoding, first: u8) -> io::Result<Self> {
        Ok(match encoding {
            Encoding::Gzip => Self::Gzip(MultiGzDecoder::new(Vec::new()).into()),
            // "deflate" means zlib's wrapper, whose first byte names the method, but some servers leave that out.
            Encoding::Deflate if first & 0x8F == 0x08 => Self::Zlib(ZlibDecoder::new(Vec::new()).into()),
            Encoding::Deflate => Self::Deflate(DeflateDecoder::new(Vec::new()).into()),
            Encoding::Brotli => {
                let heap = StandardAlloc::default();
                Self::Brotli(BrotliState::new_strict(heap, heap, heap).into())
            }
            Encoding::Zstd => {
                let mut decoder = zstd::stream::raw::Decoder::new()?;
                decoder.set_parameter(DParameter::WindowLogMax(ZSTD_WINDOW_LOG))?;
                Self::Zstd(decoder)
            }
            Encoding::Identity | Encoding::Unknown => return Err(io::ErrorKind::Unsupported.into()),
        })
    }

    /// Moves some of `input` to the end of `plain`. Returns whether another step may yield more without new input.
    pub fn step(&mut self, input: &mut &[u8], plain: &mut Vec<u8>) -> io::Result<bool> {
        let before = plain.len();
        let read = match self {
            Self::Gzip(decoder) => inflate(&mut **decoder, MultiGzDecoder::get_mut, input, plain)?,
            Self::Zlib(decoder) => inflate(&mut **decoder, ZlibDecoder::get_mut, input, plain)?,
            Self::Deflate(decoder) => inflate(&mut **decoder, DeflateDecoder::get_mut, input, plain)?,
            Self::Brotli(state) => {
                let (mut room, mut read, mut written) = ([0; STEP], 0, 0);
                let (unread, free) = (&mut input.len(), &mut room.len());
                match BrotliDecompressStream(unread, &mut read, input, free, &mut written, &mut room, &mut 0, state) {
                    BrotliResult::ResultFailure => return Err(io::ErrorKind::InvalidData.into()),
                    _ => plain.extend_from_slice(&room[..written]),
                }
                read
            }
            Self::Zstd(decoder) => {
                let mut room = [0; STEP];
                let status = decoder.run_on_buffers(input, &mut room)?;
                plain.extend_from_slice(&room[..status.bytes_written]);
                status.bytes_read
            }
        };
        *input = input.get(read..).unwrap_or_default();
        Ok(plain.len() - before >= STEP || (read > 0 || plain.len() > before) && !input.is_empty())
    }
}

fn inflate<D: Write>(
    decoder: &mut D,
    output: fn(&mut D) -> &mut Vec<u8>,
    input: &[u8],
    plain: &mut Vec<u8>,
) -> io::Result<usize> {
    let read = if input.is_empty() { 0 } else { decoder.write(input)? };
    decoder.flush()?;
    plain.append(output(decoder));
    Ok(read)
}
