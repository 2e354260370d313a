//! Tells that a percept's id is new without reading the disk, which nearly every id is.

use std::ops::ControlFlow;

use anyhow::Result;

use super::keys::{self, Key};
use super::overlay::Rows;

/// 8 MiB. With ten million ids, one new id in twenty is looked up all the same.
const WORDS: usize = 1 << 20;
/// How many stored ids it learns with each batch.
const SLICE: usize = 4096;

/// A Bloom filter in which each id sets three bits of one word.
pub struct Sieve {
    words: Vec<u64>,
    /// Until it has learnt the stored ids from here on, it rules out none.
    unlearnt: Option<Key>,
}

impl Default for Sieve {
    fn default() -> Self {
        Self { words: vec![0; WORDS], unlearnt: Some(keys::all_remembered().start) }
    }
}

fn bits(key: &[u8]) -> (usize, u64) {
    let hash = xxhash_rust::xxh3::xxh3_64(keys::without_bucket(key));
    (hash as usize % WORDS, [40, 46, 52].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63)))
}

impl Sieve {
    pub(super) fn add(&mut self, key: &[u8]) {
        let (word, bits) = bits(key);
        self.words[word] |= bits;
    }

    pub(super) fn may_hold(&self, key: &[u8]) -> bool {
        let (word, bits) = bits(key);
        self.unlearnt.is_some() || self.words[word] & bits == bits
    }

    pub(super) fn learn_more(&mut self, rows: Rows<'_>) -> Result<()> {
        let (Some(from), mut learnt) = (self.unlearnt.take(), 0) else { return Ok(()) };
        rows.scan(from..keys::all_remembered().end, |key, _| {
            self.add(key);
            learnt += 1;
            self.unlearnt = (learnt == SLICE).then(|| key.into());
            Ok(if learnt == SLICE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }
}
