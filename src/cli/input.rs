//! Files of JSON as people save them.

use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::api::schema::{self, usual_form};
use crate::mind::reading::same_letters;

/// An object's JSON, and the line on which it starts.
pub type Found = (usize, Vec<u8>);

/// `-` is standard input.
pub fn open(file: &Path) -> Result<Box<dyn Read>> {
    Ok(match file.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?),
    })
}

pub fn read_text(file: &Path) -> Result<String> {
    let text =
        std::io::read_to_string(open(file)?).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Finds the percepts in JSON Lines as they come, or else in whole JSON documents.
pub fn split(mut input: impl BufRead, mut found: impl FnMut(Found) -> Result<()>) -> Result<()> {
    let mut head = String::new();
    while head.trim_start_matches('\u{feff}').trim().is_empty() && input.read_line(&mut head)? > 0 {}
    let mut text = head.trim_start_matches('\u{feff}').to_owned();
    if text.trim_start().starts_with('{') && serde_json::from_str::<&RawValue>(&text).is_ok() {
        for (line, json) in (1..).zip(text.as_bytes().chain(input).split(b'\n')) {
            match json?.trim_ascii() {
                [] => {}
                json => found((line, json.to_vec()))?,
            }
        }
        return Ok(());
    }
    input.read_to_string(&mut text)?;
    let mut percepts: Vec<&RawValue> = Vec::new();
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        match document.context("it is not valid JSON")? {
            array if array.get().starts_with('[') => percepts.extend(Vec::<&RawValue>::deserialize(array)?),
            one => percepts.push(one),
        }
    }
    let (mut line, mut counted) = (1, 0);
    percepts.into_iter().try_for_each(|percept| {
        let start = percept.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        found((line, percept.get().into()))
    })
}

/// The daemon ignores a field that it does not know, so it would lose one that is only spelt another way.
pub fn check_spelling(percept: &[u8]) -> Result<()> {
    static SCHEMA: LazyLock<Value> = LazyLock::new(schema::percept);
    fn check(given: &Value, schema: &Value) -> Result<()> {
        let schema = usual_form(schema);
        let schema =
            schema["$ref"].as_str().and_then(|path| SCHEMA.pointer(path.get(1..)?)).unwrap_or(schema);
        let Some((given, known)) = given.as_object().zip(schema["properties"].as_object()) else {
            return Ok(());
        };
        for (name, value) in given {
            if let Some(field) = known.get(name) {
                check(value, field)?;
            } else if let Some(meant) =
                known.keys().find(|it| same_letters(it, name) && !given.contains_key(*it))
            {
                bail!("{name} would be ignored: write {meant}");
            }
        }
        Ok(())
    }
    // What is no JSON is reported by whatever reads the percept.
    serde_json::from_slice(percept).map_or(Ok(()), |percept| check(&percept, &SCHEMA))
}
