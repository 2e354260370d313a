//! Answers queries from what is committed. Only a mind that is overdue waits for the writer.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Engine, Input, STOPPED};
use crate::api::admin::{ListUsers, User, Users};
use crate::api::{Question, Reply};
use crate::mind::page::Page;
use crate::mind::rules::Rules;
use crate::mind::terms::UserId;
use crate::mind::{Archive, Head, Lens, Scope, State};
use crate::store::StoredArchive;
use crate::time::{Span, Timestamp};

/// How often a query is tried on a mind that keeps changing, before it gets a snapshot.
const LIVE_TRIES: usize = 4;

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
        let (rules, now) = (self.rules(), self.shared.clock.wall());
        let is_ready = |view: &Arc<State>| !is_overdue(&view.head, &rules, now);
        if !question.quick || self.shared.in_flight.lock().contains(user) {
            return Err(question);
        }
        let Some(state) = self.shared.views.get(user).filter(is_ready) else { return Err(question) };
        let reply = self.ask_live(Lens { state: &state, rules: &rules, now }, &question, room);
        Ok(reply.and_then(|reply| reply.context("a quick query read the archive")))
    }

    /// `None` if a commit changed the mind meanwhile.
    fn ask_live(&self, lens: Lens<'_>, question: &Question, room: usize) -> Result<Option<Reply>> {
        let answer = |archive: &dyn Archive| (question.answer)(&Scope { lens, archive, room });
        StoredArchive::lend_live(&self.shared.store, &lens.state.user, &lens.state.head, answer)
    }

    /// May read the disk.
    pub fn answer(&self, user: &UserId, question: Question, room: usize) -> Result<Reply> {
        let rules = self.rules();
        if self.must_wait_for(user)? {
            let (barrier, passed) = tokio::sync::oneshot::channel();
            _ = (
                self.inputs.send(Input::Load(user.clone(), None)),
                self.inputs.send(Input::Barrier(barrier)),
            );
            passed.blocking_recv().context(STOPPED)?;
        }
        for view in std::iter::from_fn(|| self.shared.views.get(user)).take(LIVE_TRIES) {
            let lens = Lens { state: &view, rules: &rules, now: self.shared.clock.wall() };
            if let Some(reply) = self.ask_live(lens, &question, room)? {
                return Ok(reply);
            }
        }
        // This takes longer, and is consistent whatever is committed meanwhile.
        let snapshot = self.shared.store.snapshot_of(user);
        let state = snapshot.rows().state(user, self.position().epoch.number)?;
        if let (1.., Ok(room)) = (state.head.version, self.room.clone().try_acquire_owned()) {
            _ = self.inputs.send(Input::Load(user.clone(), Some(room)));
        }
        let lens = Lens { state: &state, rules: &rules, now: self.shared.clock.wall() };
        StoredArchive::new(snapshot.rows(), user)
            .lend(|archive| (question.answer)(&Scope { lens, archive, room }))
    }

    /// Whether [`Engine::answer`] has to wait for a commit.
    pub fn must_wait_for(&self, user: &UserId) -> Result<bool> {
        let is_in_flight = self.shared.in_flight.lock().contains(user);
        Ok(is_in_flight || is_overdue(&self.head(user)?, &self.rules(), self.shared.clock.wall()))
    }

    /// For the `epoch` and `seq` of a reply. May read the disk.
    pub fn head(&self, user: &UserId) -> Result<Head> {
        let stored = match self.shared.views.get(user) {
            Some(view) => Some(view.head),
            None => self.shared.store.head(user)?,
        };
        Ok(stored.unwrap_or(Head { epoch: self.position().epoch.number, ..Head::default() }))
    }

    /// Reads the disk.
    pub fn users(&self, request: &ListUsers, room: usize) -> Result<Reply> {
        let mut page = match Page::new(request.limit, room) {
            Ok(page) => page,
            Err(refusal) => return Ok(Reply::refuse(refusal, None)),
        };
        let snapshot = self.shared.store.snapshot_of_users();
        let users = snapshot.rows().users(request.cursor.as_ref(), USERS_PER_PAGE + 1)?;
        for (read, user_id) in users.into_iter().enumerate() {
            let head = self.head(&user_id)?;
            let user = User { user_id, open_goals: head.open_goals(), epoch: head.epoch, seq: head.seq };
            let flow = match head.is_tombstone() {
                _ if read == USERS_PER_PAGE => page.end_at(&user.user_id),
                true => continue,
                false => page.push(&user.user_id, &user),
            };
            if flow.is_break() {
                break;
            }
        }
        let (users, next_cursor) = page.finish();
        Ok(Reply::new(Ok(Users { users, next_cursor }), None))
    }
}

/// Whether a mind has yet to hear of a new policy, or of a time that is well past. It might show an
/// intention that is now forbidden.
fn is_overdue(head: &Head, rules: &Rules, now: Timestamp) -> bool {
    head.is_unjudged_by(rules.policy.fingerprint)
        || head.wake_at.is_some_and(|at| at + Span::seconds(1) < now)
}
