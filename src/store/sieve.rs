//! Tells without reading the disk that a percept's id is new, or that no goal of some title has ever
//! closed. Nearly always that is so.

use std::ops::ControlFlow;

use anyhow::Result;

use super::keys::{self, Key};
use super::overlay::Rows;

/// 8 MiB. With ten million keys, one new key in twenty is looked up all the same.
const WORDS: usize = 1 << 20;

/// How many stored keys it learns with each batch, and how many more for each change in that.
const SLICE: usize = 2048;
const SLICE_PER_CHANGE: usize = 16;
/// Skipping other records counts as learning so many.
const COST_OF_A_SKIP: usize = 32;

/// A Bloom filter in which each key sets three bits of one word.
pub struct Sieve {
    words: Vec<u64>,
    /// Until it has learnt the stored keys from here on, it rules out none.
    unlearnt: Option<Key>,
}

impl Default for Sieve {
    fn default() -> Self {
        Self { words: vec![0; WORDS], unlearnt: Some(keys::all_sifted().start) }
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
        let (slice, mut cost) = (SLICE + SLICE_PER_CHANGE * rows.layers[0].len(), 0);
        while let Some(from) = self.unlearnt.take_if(|_| cost < slice) {
            rows.scan(from..keys::all_sifted().end, |key, _| {
                self.unlearnt = keys::next_sifted(key).inspect(|_| cost += COST_OF_A_SKIP);
                if self.unlearnt.is_none() {
                    self.add(key);
                    cost += 1;
                    self.unlearnt = (cost >= slice).then(|| key.into());
                }
                Ok(if self.unlearnt.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
        Ok(())
    }
}
