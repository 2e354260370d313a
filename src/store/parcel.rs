//! The bytes of a journal row: a count of events, then the events and the changes, each as one
//! LZ4 block. Inside a block, every field is a 32-bit length and that many bytes.

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};

use super::DAMAGED;
use super::keys::Key;
use super::overlay::{Changes, Image};

/// The length that stands for a deleted value.
const DELETED: u32 = u32::MAX;

/// An event, ready to be published.
#[derive(Clone, Debug)]
pub struct Letter<T = Bytes> {
    /// The end of the subject: `<user>.<noun>.<verb>`.
    pub address: T,
    pub id: T,
    /// Empty if there is none.
    pub traceparent: T,
    pub body: T,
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
    pub fn letters(&self) -> impl Iterator<Item = (u64, Letter)> + use<> {
        let mut rest = self.bytes.clone();
        self.numbers.clone().map_while(move |number| {
            let mut field = || {
                let mut tail = &rest[..];
                let length = take(&mut tail)?.len();
                Some(rest.split_to(4 + length).slice(4..))
            };
            Some((number, Letter { address: field()?, id: field()?, traceparent: field()?, body: field()? }))
        })
    }
}

impl Letter<&[u8]> {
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

pub fn row(events: &Parcel, changes: &Changes) -> Vec<u8> {
    let mut plain = Vec::with_capacity(changes.iter().map(size_of_change).sum());
    for (key, value) in changes {
        put(&mut plain, key);
        match value {
            Some(value) => put(&mut plain, value),
            None => plain.put_u32_le(DELETED),
        }
    }
    let mut row = Vec::new();
    row.put_u32_le((events.numbers.end - events.numbers.start) as u32);
    put(&mut row, &compress_prepend_size(&events.bytes));
    put(&mut row, &compress_prepend_size(&plain));
    row
}

pub fn size_of_change((key, value): (&Key, &Image)) -> usize {
    8 + key.len() + value.as_ref().map_or(0, |value| value.len())
}

fn split(mut row: &[u8]) -> Result<(u32, &[u8], &[u8])> {
    (|| Some((take_number(&mut row)?, take(&mut row)?, take(&mut row)?)))().context(DAMAGED)
}

/// Adds a row's changes to a list, and returns their size.
pub fn replay(row: &[u8], changes: &mut Vec<(Key, Image)>) -> Result<usize> {
    let plain = decompress_size_prepended(split(row)?.2).context(DAMAGED)?;
    let mut rest = plain.as_slice();
    while !rest.is_empty() {
        let key = Key::from_slice(take(&mut rest).context(DAMAGED)?);
        let value = match take_number(&mut rest).context(DAMAGED)? {
            DELETED => None,
            length => Some(rest.split_off(..length as usize).context(DAMAGED)?.into()),
        };
        changes.push((key, value));
    }
    Ok(plain.len())
}
