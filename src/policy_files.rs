//! Reads a policy from its folder.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::mind::values::policy::{Policy, Source};

/// The file of test cases, which may lie beside the others.
pub const CASES: &str = "cases";

/// A file that the folder does not have is the built-in one.
pub fn load(dir: Option<&Path>) -> Result<Policy> {
    let files = dir.map(read_folder).transpose()?.unwrap_or_default();
    let sources = Policy::FILES.map(|(stem, built_in)| match files.iter().find(|(name, _)| name == stem) {
        Some((_, source)) => source.clone(),
        None => Source { name: format!("the built-in {stem}.yaml"), text: built_in.into() },
    });
    let policy = Policy::read(&sources).map_err(|errors| anyhow!(errors))?;
    for (_, source) in files.iter().filter(|(stem, _)| stem != CASES) {
        if let Some((key, text)) = source.parse().ok().as_ref().and_then(unbracketed) {
            let line = source.line_of("", text);
            bail!(
                "{}:{line}: {key} has a comma: write [{text}] for a list, or [{text:?}] for one item",
                source.name
            );
        }
    }
    Ok(policy)
}

/// A list that was typed as `a, b`. YAML reads that as one text, which no goal would ever match.
fn unbracketed(value: &Value) -> Option<(&str, &str)> {
    match value {
        Value::Array(items) => items.iter().find_map(unbracketed),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match value {
            Value::String(text) if text.contains(',') && !key.ends_with("_template") => {
                Some((key.as_str(), text.as_str()))
            }
            other => unbracketed(other),
        }),
        _ => None,
    }
}

/// Each YAML or JSON file, by its name without the extension.
pub fn read_folder(dir: &Path) -> Result<Vec<(String, Source)>> {
    let mut files: Vec<(String, Source)> = Vec::new();
    for entry in dir.read_dir().with_context(|| format!("cannot read the policy in {}", dir.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let Some((stem, "yaml" | "yml" | "json")) = name.rsplit_once('.').filter(|_| !name.starts_with('.'))
        else {
            continue;
        };
        // Ignoring a misspelt file would leave its rules out of force without a word.
        if stem != CASES && Policy::FILES.iter().all(|(known, _)| *known != stem) {
            bail!("{}: a policy's files are called rails, defaults, lexicon and cases", path.display());
        }
        ensure!(
            files.iter().all(|(other, _)| other != stem),
            "{} has two files called {stem}",
            dir.display()
        );
        files.push((stem.to_owned(), read(&path)?));
    }
    Ok(files)
}

pub fn read(path: &Path) -> Result<Source> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Source { name: path.display().to_string(), text })
}
