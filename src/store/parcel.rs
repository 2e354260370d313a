//! The bytes of a journal row: a count of events, then the events and the changes, each as one
//! LZ4 block. Inside a block, every field is a 32-bit length and that many bytes.

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use lz4_flex::block::{compress_into, decompress_size_prepended, get_maximum_output_size};

use super::DAMAGED;
use super::keys::Key;
use super::overlay::{Changes, Image};

/// The length that stands for a deleted value.
const DELETED: u32 = u32::MAX;

/// An event, ready to be published.
#[derive(Clone, Debug)]
pub struct Letter<'a> {
    /// The end of the subject: `<user>.<noun>.<verb>`.
    pub address: &'a [u8],
    pub id: &'a [u8],
    /// Empty if there is none.
    pub traceparent: &'a [u8],
    pub body: &'a [u8],
}

/// The events of one commit.
#[derive(Clone, Debug)]
pub struct Parcel {
    /// The numbers of its events.
    pub numbers: std::ops::Range<u64>,
    pub(super) bytes: Bytes,
}

impl Parcel {
    /// The events in a row of the journal.
    pub fn in_row(next_event: u64, row: &[u8]) -> Result<Self> {
        let (count, events, _) = split(row)?;
        let first = next_event.checked_sub(count.into()).context(DAMAGED)?;
        Ok(Self {
            numbers: first..next_event,
            bytes: decompress_size_prepended(events).context(DAMAGED)?.into(),
        })
    }

    /// No events, and the next has this number.
    pub fn empty(next_event: u64) -> Self {
        Self { numbers: next_event..next_event, bytes: Bytes::new() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Without the events before this one.
    pub(super) fn starting_at(self, first: u64) -> Self {
        let first = first.clamp(self.numbers.start, self.numbers.end);
        let mut rest = &self.bytes[..];
        (0..4 * (first - self.numbers.start)).for_each(|_| _ = take(&mut rest));
        Self { numbers: first..self.numbers.end, bytes: self.bytes.slice_ref(rest) }
    }

    /// Each event, with its number.
    pub fn letters(&self) -> impl Iterator<Item = (u64, Letter<'_>)> {
        let mut rest = &self.bytes[..];
        self.numbers.clone().map_while(move |number| {
            let mut field = || take(&mut rest);
            Some((number, Letter { address: field()?, id: field()?, traceparent: field()?, body: field()? }))
        })
    }

    /// The body of one of its letters, without a copy.
    pub fn body_of(&self, letter: &Letter<'_>) -> Bytes {
        self.bytes.slice_ref(letter.body)
    }
}

impl Letter<'_> {
    pub(super) fn append_to(&self, bytes: &mut Vec<u8>) {
        [self.address, self.id, self.traceparent, self.body].iter().for_each(|it| put(bytes, it));
    }
}

fn put(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.put_u32_le(field.len() as u32);
    bytes.put_slice(field);
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let (number, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u32::from_le_bytes(*number))
}

fn take<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_number(bytes)?;
    bytes.split_off(..length as usize)
}

/// Makes rows. It keeps its buffers, which are several times the size of one.
#[derive(Default)]
pub struct Packer {
    changes: Vec<u8>,
    block: Vec<u8>,
    row: Vec<u8>,
}

impl Packer {
    pub fn row(&mut self, events: &Parcel, changes: &Changes) -> Result<&[u8]> {
        self.changes.clear();
        for (key, value) in changes {
            put(&mut self.changes, key);
            match value {
                Some(value) => put(&mut self.changes, value),
                None => self.changes.put_u32_le(DELETED),
            }
        }
        self.row.clear();
        self.row.put_u32_le((events.numbers.end - events.numbers.start) as u32);
        for plain in [&events.bytes[..], &self.changes] {
            self.block.resize(self.block.len().max(4 + get_maximum_output_size(plain.len())), 0);
            self.block[..4].copy_from_slice(&(plain.len() as u32).to_le_bytes());
            let length = compress_into(plain, &mut self.block[4..])?;
            put(&mut self.row, &self.block[..4 + length]);
        }
        Ok(&self.row)
    }
}

pub fn size_of_change((key, value): (&Key, &Image)) -> usize {
    8 + key.len() + size_of_image(value)
}

pub fn size_of_image(image: &Image) -> usize {
    image.as_ref().map_or(0, |value| value.len())
}

fn split(mut row: &[u8]) -> Result<(u32, &[u8], &[u8])> {
    (|| Some((take_number(&mut row)?, take(&mut row)?, take(&mut row)?)))().context(DAMAGED)
}

/// Adds a row's changes to a list, and returns their size.
pub fn replay(row: &[u8], changes: &mut Vec<(Key, Image)>) -> Result<usize> {
    let plain = decompress_size_prepended(split(row)?.2).context(DAMAGED)?;
    let mut rest = plain.as_slice();
    while !rest.is_empty() {
        let key = Key::from(take(&mut rest).context(DAMAGED)?);
        let value = match take_number(&mut rest).context(DAMAGED)? {
            DELETED => None,
            length => Some(rest.split_off(..length as usize).context(DAMAGED)?.into()),
        };
        changes.push((key, value));
    }
    Ok(plain.len())
}
