//! Answers queries from what is committed. Nothing here waits for the writer.

use std::sync::Arc;

use anyhow::Result;

use super::{Engine, Input};
use crate::api::admin::{ListUsers, User, Users};
use crate::api::{Question, Reply};
use crate::mind::page::Page;
use crate::mind::terms::UserId;
use crate::mind::{Head, Lens, Scope, State};
use crate::store::{Rows, StoredArchive};
use crate::time::Timestamp;

/// The most users on one page.
const USERS_PER_PAGE: usize = 5000;

impl Engine {
    /// Answers at once if that takes no disk and next to no time, and otherwise gives the question
    /// back for [`Engine::answer`]. `room` is how many bytes the reply may have.
    pub fn answer_quickly(
        &self,
        user: &UserId,
        question: Question,
        room: usize,
    ) -> Result<Result<Reply>, Question> {
        match self.shared.views.get(user).filter(|_| question.quick) {
            Some(state) => Ok(self.ask(&state, None, question, room)),
            None => Err(question),
        }
    }

    /// May read the disk.
    pub fn answer(&self, user: &UserId, question: Question, room: usize) -> Result<Reply> {
        let snapshot = self.shared.store.snapshot_of(user);
        let rows = snapshot.rows();
        let head = rows.head(user)?;
        // A commit may fall between the two reads. The snapshot alone is always consistent.
        let state = match self.shared.views.get(user).filter(|view| Some(view.head) == head) {
            Some(view) => view,
            None => {
                if head.is_some() {
                    _ = self.inputs.send(Input::Load(user.clone()));
                }
                Arc::new(rows.state(user, self.position().epoch.number)?)
            }
        };
        self.ask(&state, Some(rows), question, room)
    }

    fn ask(&self, state: &State, rows: Option<Rows<'_>>, question: Question, room: usize) -> Result<Reply> {
        let lens = Lens { state, rules: self.rules(), now: Timestamp::now() };
        StoredArchive::new(rows, &state.user)
            .lend(|archive| (question.answer)(&Scope { lens, archive, room }))
    }

    /// For the `epoch` and `seq` of a reply. May read the disk.
    pub fn head(&self, user: &UserId) -> Result<Head> {
        let stored = match self.shared.views.get(user) {
            Some(view) => Some(view.head),
            None => self.shared.store.snapshot_of(user).rows().head(user)?,
        };
        Ok(stored.unwrap_or(Head { epoch: self.position().epoch.number, ..Head::default() }))
    }

    /// Reads the disk.
    pub fn users(&self, request: &ListUsers, room: usize) -> Result<Reply> {
        let mut page = match Page::new(request.limit.map(|limit| limit.min(USERS_PER_PAGE)), room) {
            Ok(page) => page,
            Err(refusal) => return Ok(Reply::refuse(refusal, None)),
        };
        let snapshot = self.shared.store.snapshot_of_users();
        for user_id in snapshot.rows().users(request.cursor.as_ref(), USERS_PER_PAGE + 1)? {
            let head = self.head(&user_id)?;
            let user = User { user_id, open_goals: head.open_goals(), epoch: head.epoch, seq: head.seq };
            if page.push(&user.user_id, &user).is_break() {
                break;
            }
        }
        let (users, next_cursor) = page.finish();
        Ok(Reply::new(Ok(Users { users, next_cursor }), None))
    }
}
