//! Files of JSON as people save them.

use std::io::{BufRead, Read};

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

/// An object's JSON, and the line on which it starts.
pub type Found = (usize, Vec<u8>);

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
        match document? {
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
