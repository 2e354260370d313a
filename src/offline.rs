//! What is done to a store while no daemon has it open.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::settings::Settings;
pub use crate::store::Census;
use crate::store::{self, DAMAGED, FILE_NAME};

/// Returns the size of the store before and after.
pub fn compact(settings: &Settings) -> Result<(u64, u64)> {
    store::compact(&settings.store.data_dir()?)
}

/// Says whether a daemon could use the data folder, and changes nothing.
pub fn examine(settings: &Settings) -> Result<String> {
    store::examine(&settings.store.data_dir()?)
}

/// Checks a backup, or else the store in the data folder.
pub fn verify(settings: &Settings, backup: Option<&Path>) -> Result<Census> {
    let own = || settings.store.data_dir().map(|dir| dir.join(FILE_NAME));
    Ok(store::verify(&backup.map_or_else(own, |path| Ok(path.into()))?)?.1)
}

/// Also returns where the store that was there went.
pub fn restore(settings: &Settings, backup: &Path) -> Result<(Census, Option<PathBuf>)> {
    let (snapshot, census) = store::verify(backup)?;
    Ok((census, store::restore(snapshot, &settings.store.data_dir()?)?))
}

/// redb trusts its own pages, and may panic on one that was changed behind its back.
pub fn explain_panics_of_the_store() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if panic.location().is_some_and(|at| at.file().contains("/redb-")) {
            eprintln!("error: run `intentd verify`; most likely {DAMAGED}");
        }
    }));
}
