//! One page of a list, bounded by both count and bytes.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::value::RawValue;

use super::refusal::{Code, Result, quoted};
use super::terms::Id;

const DEFAULT_LIMIT: usize = 1000;
/// How many records one page reads at most, so that a filter gives short pages and not slow ones.
const READ_PER_PAGE: usize = 20_000;

/// A list that is already encoded, since its size had to be known.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Items<T>(Box<RawValue>, #[serde(skip)] PhantomData<T>);

impl<T: JsonSchema> JsonSchema for Items<T> {
    fn schema_name() -> Cow<'static, str> {
        Vec::<T>::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<T>::json_schema(generator)
    }
}

pub struct Page<T> {
    /// A list that lacks its closing bracket.
    json: Vec<u8>,
    count: usize,
    limit: usize,
    room: usize,
    read: usize,
    next_cursor: Option<String>,
    of: PhantomData<T>,
}

impl<T: Serialize> Page<T> {
    pub fn new(limit: Option<usize>, room: usize) -> Result<Self> {
        if limit == Some(0) {
            return Err(Code::Invalid.at("limit", "must be at least 1"));
        }
        let (mut json, limit) = (Vec::with_capacity(4096), limit.unwrap_or(DEFAULT_LIMIT));
        json.push(b'[');
        Ok(Self { json, count: 0, limit, room, read: 0, next_cursor: None, of: PhantomData })
    }

    /// A page of a short list that is held in memory, with its `next_cursor`.
    pub fn of(
        items: impl Iterator<Item = impl std::borrow::Borrow<T>>,
        limit: Option<usize>,
        cursor: Option<&Id>,
        room: usize,
    ) -> Result<(Items<T>, Option<String>)> {
        let (mut page, from) = (Self::new(limit, room)?, position(cursor)?);
        _ = (0..)
            .zip(items)
            .filter(|(at, _)| *at >= from)
            .try_for_each(|(at, it)| page.push(at, it.borrow()));
        Ok(page.finish())
    }

    /// Counts a record read from the store, and ends the page at it if that is one too many.
    pub fn count_read(&mut self, position: u64) -> ControlFlow<()> {
        self.read += 1;
        if self.read > READ_PER_PAGE { self.end_at(position) } else { ControlFlow::Continue(()) }
    }

    /// Adds an item, or if it does not fit ends the page so that the next one starts with it.
    pub fn push(&mut self, position: impl ToString, item: &T) -> ControlFlow<()> {
        self.push_with(position, item, 0)
    }

    /// Like [`Page::push`], for an item that brings `extra` bytes elsewhere in the reply.
    pub fn push_with(&mut self, position: impl ToString, item: &T, extra: usize) -> ControlFlow<()> {
        let before = self.json.len();
        self.json.extend((self.count > 0).then_some(b','));
        let is_written = self.count < self.limit && sonic_rs::to_writer(&mut self.json, item).is_ok();
        let size = self.json.len() - before + extra;
        // The first item always goes in, so that paging always gets somewhere.
        if is_written && (size <= self.room || self.count == 0) {
            (self.count, self.room) = (self.count + 1, self.room.saturating_sub(size));
            return ControlFlow::Continue(());
        }
        self.json.truncate(before);
        self.end_at(position)
    }

    pub fn end_at(&mut self, position: impl ToString) -> ControlFlow<()> {
        self.next_cursor = Some(position.to_string());
        ControlFlow::Break(())
    }

    /// Breaks if the page has ended, after letting `rewrite` change its cursor.
    pub fn ended_early(&mut self, rewrite: impl FnOnce(String) -> String) -> ControlFlow<()> {
        self.next_cursor.take().map_or(ControlFlow::Continue(()), |cursor| self.end_at(rewrite(cursor)))
    }

    pub fn finish(mut self) -> (Items<T>, Option<String>) {
        self.json.push(b']');
        // SAFETY: between the brackets are only whole values as the serializer wrote them, and commas.
        // Checking that again would take as long as writing it did.
        let json = unsafe { RawValue::from_string_unchecked(String::from_utf8_unchecked(self.json)) };
        (Items(json, PhantomData), self.next_cursor)
    }
}

/// The position that a cursor stands for. No cursor is the start.
pub fn position(cursor: Option<&Id>) -> Result<u64> {
    cursor.map_or(Ok(0), |cursor| {
        cursor.parse().map_err(|_| {
            Code::Invalid.at("cursor", format_args!("{} is no next_cursor of this query", quoted(cursor)))
        })
    })
}
