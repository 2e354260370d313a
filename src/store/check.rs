//! redb checks its checksums only when it repairs a file. So each value that we store ends in one of
//! our own, and a flipped bit is an error instead of another goal.

use anyhow::{Context, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub const DAMAGED: &str = "the store is damaged: bring back a backup with `intentd restore FILE`";

type Table<'a> = redb::Table<'a, &'static [u8], &'static [u8]>;

fn sum(key: &[u8], value: &[u8]) -> [u8; 4] {
    (xxh3_64_with_seed(value, xxh3_64(key)) as u32).to_le_bytes()
}

pub fn insert(table: &mut Table<'_>, key: &[u8], value: &[u8]) -> Result<()> {
    table.insert(key, [value, &sum(key, value)].concat().as_slice())?;
    Ok(())
}

/// The value that was inserted.
pub fn checked<'a>(key: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
    let whole = stored.split_last_chunk().filter(|(value, expected)| sum(key, value) == **expected);
    whole.map(|(value, _)| value).context(DAMAGED)
}
