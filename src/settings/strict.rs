//! Refuses what the settings library would take for something else without a word.

use anyhow::{Result, bail};
use config::{Map, Value, ValueKind};

use crate::mind::reading::same_letters;

/// Compares a table of a file with the same one of the defaults. `path` ends in a dot, if it is not empty.
pub fn check(given: &Map<String, Value>, defaults: &Map<String, Value>, path: &str) -> Result<()> {
    for (key, value) in given {
        let Some(default) = defaults.get(key) else {
            // In a table that takes any key, both spellings would be read, and either might win.
            if let Some(meant) = defaults.keys().find(|known| same_letters(known, key)) {
                bail!("the setting {path}{key} is spelt {path}{meant}");
            }
            continue;
        };
        match (&value.kind, &default.kind) {
            (ValueKind::Table(given), ValueKind::Table(defaults)) => {
                check(given, defaults, &format!("{path}{key}."))?
            }
            // It would be rounded, so that 10.000 came to ten.
            (ValueKind::Float(_) | ValueKind::Boolean(_), ValueKind::I64(_)) => {
                bail!("the setting {path}{key} takes a whole number, with no point")
            }
            (ValueKind::Boolean(_), ValueKind::Float(_)) => bail!("the setting {path}{key} takes a number"),
            _ => {}
        }
    }
    Ok(())
}
