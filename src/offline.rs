//! What is done to a store while no daemon has it open.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cluster::is_a_nodes;
use crate::settings::Settings;
pub use crate::store::Census;
use crate::store::{self, DAMAGED, FILE_NAME};

/// The data folder, unless it is a node's.
fn single_dir(settings: &Settings) -> Result<PathBuf> {
    let dir = settings.store.data_dir()?;
    ensure!(
        !is_a_nodes(&dir),
        "{} is the folder of a cluster's node, and holds only copies. A cluster takes a backup with `intentd \
         cluster import`; for a single daemon, pass another --data-dir",
        dir.display()
    );
    Ok(dir)
}

/// Returns the size of the store before and after.
pub fn compact(settings: &Settings) -> Result<(u64, u64)> {
    store::compact(&single_dir(settings)?)
}

/// Says whether a daemon could use the data folder, and changes nothing.
pub fn examine(settings: &Settings) -> Result<String> {
    let dir = settings.store.data_dir()?;
    if is_a_nodes(&dir) {
        return Ok(format!("{} is the folder of a node, whose copies can be made again", dir.display()));
    }
    store::examine(&dir)
}

/// Checks a backup, or else the store in the data folder.
pub fn verify(settings: &Settings, backup: Option<&Path>) -> Result<Census> {
    let own = || single_dir(settings).map(|dir| dir.join(FILE_NAME));
    Ok(store::verify(&backup.map_or_else(own, |path| Ok(path.into()))?)?.1)
}

/// Also returns where the store that was there went.
pub fn restore(settings: &Settings, backup: &Path) -> Result<(Census, Option<PathBuf>)> {
    let (dir, (snapshot, census)) = (single_dir(settings)?, store::verify(backup)?);
    Ok((census, store::restore(snapshot, &dir)?))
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
