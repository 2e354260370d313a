//! What reaches the terminal: someone's text never steers it, and colour appears only where it is welcome.

use std::io::{IsTerminal, Write};

use anstyle::Style;
use anyhow::Result;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Someone's text, with whatever could steer a terminal spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

/// The same for text of our own, which has lines and may quote someone's.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Styles are dropped in a pipe, and under `NO_COLOR`.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
    out.write_all(text.as_bytes())?;
    Ok(std::io::stdout().write_all(&out.into_inner())?)
}

/// One line of JSON as it came. JSON may hold some control characters unescaped, so a terminal gets
/// the same value with those escaped.
pub fn print_json(json: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.is_terminal() {
        true => Ok(writeln!(out, "{}", escaped_json(&String::from_utf8_lossy(json)))?),
        false => Ok(out.write_all(&[json, b"\n"].concat())?),
    }
}

pub fn escaped_json(json: &str) -> String {
    let escape =
        |c| if steers(c) && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { String::from(c) };
    json.chars().map(escape).collect()
}
