//! The commands that work on a store's file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::HumanBytes;

use crate::offline::{self, Census};
use crate::settings::Settings;

#[derive(Args)]
pub struct DataDir {
    /// Where the store is kept [default: ~/.local/share/intentd]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<String>,
}

#[derive(Args)]
pub struct Restore {
    /// A file that `intentd admin backup` wrote
    pub backup: PathBuf,
    #[command(flatten)]
    pub store: DataDir,
}

#[derive(Args)]
pub struct Verify {
    /// A backup [default: the store in the data folder]
    pub backup: Option<PathBuf>,
    #[command(flatten)]
    pub store: DataDir,
}

pub fn compact(settings: &Settings) -> Result<()> {
    let (before, after) = offline::compact(settings)?;
    println!("The store went from {} to {}.", HumanBytes(before), HumanBytes(after));
    Ok(())
}

pub fn verify(settings: &Settings, backup: Option<&Path>) -> Result<()> {
    println!("It is sound, and holds {}.", contents(&offline::verify(settings, backup)?));
    Ok(())
}

pub fn restore(settings: &Settings, backup: &Path) -> Result<()> {
    let (census, replaced) = offline::restore(settings, backup)?;
    let (contents, dir) = (contents(&census), settings.store.data_dir()?);
    println!("Restored {contents} into {}. The daemon will begin a new epoch, and catch up.", dir.display());
    replaced.iter().for_each(|path| println!("The store that was there is now {}.", path.display()));
    Ok(())
}

pub async fn import(settings: Settings, backup: &Path) -> Result<()> {
    let census = crate::cluster::import(settings, backup).await?;
    println!("Imported {}. Start the nodes with `intentd serve --node NAME`.", contents(&census));
    Ok(())
}

fn contents(census: &Census) -> String {
    let count = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    format!("{} with {}", count(census.users, "user"), count(census.goals, "goal"))
}
