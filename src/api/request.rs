//! From a subject and a body to work that the engine can do.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::admin::Admin;
use super::envelope::Cause;
use super::{Kind, OPERATIONS, Operation, Reply};
use crate::mind::limits::Limits;
use crate::mind::reading::read;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::{Command, Mind, Outcome, Query, Scope, Speaker, World};
use crate::time::Timestamp;

pub enum Call {
    Ask(UserId, Question),
    Order(Order),
    Admin(Admin),
}

/// A query, whatever its type.
pub struct Question {
    pub quick: bool,
    pub answer: Box<dyn Fn(&Scope<'_>) -> Reply + Send>,
}

type Work = dyn FnOnce(&mut Mind, World<'_>, Speaker) -> (Reply, Outcome) + Send;

/// A command, whatever its type.
pub struct Task {
    cause: Option<Id>,
    erases: bool,
    work: Box<Work>,
}

/// A command, and who sent it.
pub struct Order {
    pub user: UserId,
    pub actor: Actor,
    pub cause: Cause,
    /// The `request_id`, and a hash of what was asked under it.
    pub once: Option<(Id, u64)>,
    /// For an erasure, the broker's stamp on the last percept that it covers. The bus fills it in.
    pub erases_through: Option<i64>,
    pub(super) work: Box<Work>,
}

/// The fields that any command may carry.
#[derive(Deserialize, JsonSchema)]
pub struct Guards {
    /// A repeat of the request, by the same actor, returns the first reply and changes nothing.
    request_id: Option<Id>,
    /// Refuse with `conflict` unless the goal (for a link, `from`) is at this revision.
    expected_revision: Option<u64>,
}

impl Question {
    pub(super) fn read<Q: Query>(body: Value) -> Result<Self> {
        let query: Q = read(body)?;
        let answer =
            move |scope: &Scope<'_>| Reply::new(query.clone().answer(scope), Some(&scope.lens.state.head));
        Ok(Self { quick: Q::QUICK, answer: Box::new(answer) })
    }
}

impl Task {
    pub(super) fn read<C: Command>(
        body: Value,
        message: &[u8],
        expected_revision: Option<u64>,
    ) -> Result<Self> {
        let command: C = read(body)?;
        let (cause, message) = (command.cause().cloned(), message.to_vec());
        let work = move |mind: &mut Mind, world: World<'_>, speaker| {
            let (result, outcome) = mind.apply(world, speaker, |turn| {
                if !C::ABOUT_POLICY {
                    turn.lens().must_not_be_ephemeral(&message)?;
                }
                if let Some(revision) = expected_revision {
                    let no_goal = || Code::Invalid.at("expected_revision", "this request names no goal");
                    turn.expect_revision(command.target().ok_or_else(no_goal)?, revision)?;
                }
                let reply = command.apply(turn)?;
                if !C::MAY_BE_BLOCKED {
                    turn.refuse_blocked()?;
                }
                Ok(reply)
            });
            (Reply::new(result, Some(&outcome.head)), outcome)
        };
        Ok(Self { cause, erases: C::ERASES, work: Box::new(work) })
    }
}

impl Order {
    pub fn carry_out(self, mind: &mut Mind, world: World<'_>) -> (Reply, Outcome) {
        let world = World { stamp: self.erases_through.unwrap_or_default(), ..world };
        (self.work)(mind, world, Speaker::new(self.actor, world.now))
    }
}

/// What a subject asks for, as far as it makes sense.
pub struct Request<'a> {
    kind: &'a str,
    pub user: Option<UserId>,
    actor: &'a str,
    name: &'a str,
    /// Its place in [`OPERATIONS`].
    pub operation: Option<usize>,
}

impl<'a> Request<'a> {
    /// `kind` and `rest` are the parts of the subject after the prefix.
    pub fn new(kind: &'a str, rest: &'a str) -> Self {
        let token = |text: &'a str, expected| match expected {
            true => text.split_once('.').unwrap_or((text, "")),
            false => ("", text),
        };
        let (user, rest) = token(rest, kind != "admin");
        let (actor, name) = token(rest, kind == "command");
        let operation = OPERATIONS.iter().position(|it| it.name == name && it.kind.token() == kind);
        Self { kind, user: UserId::new(user), actor, name, operation }
    }

    pub fn read(&self, message: &[u8], traceparent: Option<&str>, limits: &Limits) -> Result<Call> {
        let operation = &OPERATIONS[self.operation.ok_or_else(|| self.unknown())?];
        let mut body = match message.trim_ascii() {
            [] | b"{}" => Map::new(),
            json => serde_json::from_str(limits.message(json)?)
                .map_err(|error| Code::Invalid.because(format!("the body is not valid JSON: {error}")))?,
        };
        match operation.kind {
            Kind::Admin(read) => read(body.into()).map(Call::Admin),
            Kind::Query(read) => Ok(Call::Ask(self.owner(&mut body)?, read(body.into())?)),
            Kind::Command(read_task) => {
                let (user, actor) = (self.owner(&mut body)?, self.actor(operation)?);
                let guards = ["request_id", "expected_revision"].map(|key| body.remove_entry(key));
                let guards: Guards = read(Value::Object(guards.into_iter().flatten().collect()))?;
                let body = Value::from(body);
                let once =
                    guards.request_id.map(|id| (id, xxh3_64(format!("{}{body}", self.name).as_bytes())));
                let task = read_task(body, message, guards.expected_revision)?;
                let id = task.cause.or_else(|| once.as_ref().map(|(id, _)| id.clone()));
                let cause = Cause::new(id.unwrap_or_else(|| uuid::Uuid::new_v4().into()), traceparent);
                Ok(Call::Order(Order {
                    user,
                    actor,
                    cause,
                    once,
                    erases_through: task.erases.then_some(0),
                    work: task.work,
                }))
            }
        }
    }

    fn unknown(&self) -> crate::mind::refusal::Refusal {
        let known = OPERATIONS.iter().filter(|it| it.kind.token() == self.kind).map(|it| it.name);
        let known = known.collect::<Vec<_>>().join(", ");
        let shape = match self.kind {
            "command" => "<user>.<actor>.<noun>.<verb>",
            "query" => "<user>.<noun>.<verb>",
            _ => "<verb>",
        };
        Code::NotFound.because(format!(
            "there is no {} {}: the subject must end in {shape}, with one of {known}",
            self.kind,
            quoted(self.name)
        ))
    }

    /// The user in the subject, who must be the one in the body if that names any.
    fn owner(&self, body: &mut Map<String, Value>) -> Result<UserId> {
        let user = self.user.clone();
        let user = user
            .ok_or_else(|| Code::Invalid.because(format!("the subject names no user: {}", UserId::RULE)))?;
        if let Some(entry) = body.remove_entry("user_id") {
            let named: std::collections::BTreeMap<String, Option<Id>> =
                read(Value::Object(Map::from_iter([entry])))?;
            same_user(&user, named.values().flatten().next())?;
        }
        Ok(user)
    }

    fn actor(&self, operation: &Operation) -> Result<Actor> {
        // Broker permissions match the token exactly, so no other spelling may count.
        let actor = Actor::callers().find(|actor| actor.as_str() == self.actor).ok_or_else(|| {
            let known: Vec<_> = Actor::callers().map(Actor::as_str).collect();
            Code::Forbidden.because(format!(
                "{} is not one of the actors {}",
                quoted(self.actor),
                known.join(", ")
            ))
        })?;
        if operation.user_only {
            Speaker::new(actor, Timestamp::default()).must_be_user_to(&format!("call {}", self.name))?;
        }
        Ok(actor)
    }
}

/// A body may name its user as the subject does, or as it was before percent-encoding.
pub fn same_user(user: &UserId, in_body: Option<&Id>) -> Result<()> {
    match in_body {
        Some(named) if **named != **user && UserId::encode(named).as_ref() != Some(user) => {
            Err(Code::Invalid
                .at("user_id", format_args!("{} is not the subject's user, {user}", quoted(named))))
        }
        _ => Ok(()),
    }
}
