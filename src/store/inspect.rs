//! A look at the store that changes nothing.

use std::path::Path;

use anyhow::{Context, Result};
use redb::{DatabaseError, ReadOnlyDatabase};

use super::{FILE_NAME, identify};

/// Says in words how the store in `dir` stands. It is an error if the daemon could not open it.
pub fn inspect(dir: &Path) -> Result<String> {
    let path = dir.join(FILE_NAME);
    let look = || {
        if !path.try_exists()? {
            return Ok("does not exist; `intentd serve` makes it".into());
        }
        let size = std::fs::File::options().append(true).open(&path)?.metadata()?.len();
        let condition = match ReadOnlyDatabase::open(&path) {
            Ok(db) => identify(&db).map(|_| "is in a format that this intentd reads")?,
            Err(DatabaseError::DatabaseAlreadyOpen) => "is in use by a daemon",
            Err(DatabaseError::RepairAborted) => "was not closed; `intentd serve` recovers it",
            Err(other) => anyhow::bail!("{other}"),
        };
        Ok(format!("({}) {condition}", indicatif::HumanBytes(size)))
    };
    let condition: String = look().with_context(|| format!("cannot open {}", path.display()))?;
    Ok(format!("{} {condition}", path.display()))
}
