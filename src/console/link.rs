//! The console's token, and the link that carries it. Both are kept in the data folder.

use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use uuid::Uuid;

use crate::mind::refusal::Code;

const TOKEN_FILE: &str = "console.token";
const LINK_FILE: &str = "console.url";

/// Writes the link down and says where the console is. Returns the token, and the link's file, whose lock
/// shows that the daemon is running.
pub fn publish(data_dir: &Path, mut address: SocketAddr) -> Result<(String, File)> {
    let token = token(&data_dir.join(TOKEN_FILE))?;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    let link = format!("http://{address}/?token={token}");
    let file = write_secret(&data_dir.join(LINK_FILE), &link)?;
    tracing::info!(
        "the console is at http://{address}/, and `intentd console` prints the link that opens it"
    );
    // Logs are shipped to people who should not hold the token, so only a terminal is shown it.
    if std::io::stderr().is_terminal() {
        _ = writeln!(std::io::stderr(), "\n    Console: {link}\n");
    }
    Ok((token, file))
}

/// The link of the daemon that is running on this data folder, as a line.
pub fn read(data_dir: &Path) -> Result<String> {
    let path = data_dir.join(LINK_FILE);
    let file = File::open(&path).with_context(|| {
        format!("`intentd serve` has left no link in {}: start it, or pass its --data-dir", path.display())
    })?;
    if file.try_lock_shared().is_ok() {
        let problem = format!(
            "no daemon is running on {}: start it with `intentd serve`, or pass its --data-dir",
            data_dir.display()
        );
        return Err(Code::Unavailable.because(problem).into());
    }
    Ok(std::io::read_to_string(file)?)
}

/// Removes the link of an earlier run, which leads nowhere now.
pub fn withdraw(data_dir: &Path) {
    _ = std::fs::remove_file(data_dir.join(LINK_FILE));
}

fn token(path: &Path) -> Result<String> {
    let saved = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let token = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
            return write_secret(path, &token).map(|_| token);
        }
        saved => saved.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let token = saved.trim_start_matches('\u{feff}').trim();
    ensure!(
        token.len() >= 32 && token.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)),
        "{} must hold 32 or more of A-Z a-z 0-9 _ -: delete it, and a new token is made",
        path.display()
    );
    Ok(token.into())
}

/// Only the owner can read the file, and a crash leaves it whole or as it was. It is locked while it is open.
fn write_secret(path: &Path, line: &str) -> Result<File> {
    let draft = path.with_added_extension("new");
    let write = || {
        _ = std::fs::remove_file(&draft);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        writeln!(file, "{line}")?;
        file.sync_all()?;
        file.lock()?;
        std::fs::rename(&draft, path).map(|()| file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
