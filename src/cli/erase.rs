//! What `user erase` does before and after its request.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bus::client::Client;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::UserId;

pub fn confirm(user: &UserId) -> Result<()> {
    let warning = format!("removes all that is held about {user}, and cannot be undone");
    ensure!(std::io::stdin().is_terminal(), "this {warning}: pass --yes");
    eprint!("This {warning}. Type {user} to go on: ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(UserId::encode(answer.trim()).as_ref() == Some(user), "nothing was erased");
    Ok(())
}

/// What to say afterwards of a user whom the store does not know, as after a slip of the pen. They are
/// erased all the same, since the streams may hold messages of theirs.
pub async fn unknown(client: &Client, user: &UserId) -> Option<Refusal> {
    // Whoever may erase need not be allowed to list the users.
    let listed = client.call(None, "admin.users", &json!({"cursor": user, "limit": 1})).await.ok()?;
    (listed["users"][0]["user_id"] != json!(user)).then(|| {
        Code::NotFound.because(format!(
            "the store held nothing about {user}, so only the streams were cleared of that id: \
             `intentd admin users` lists the users"
        ))
    })
}
