//! Curiosity: questions, the investigations that they become, and `question.answer`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Features;
use crate::mind::event::{Event, Notice};
use crate::mind::goal::services::Proposal;
use crate::mind::goal::{Goal, GoalState, Kind, Origin};
use crate::mind::motivation::Trigger;
use crate::mind::motivation::urges::Axis;
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result, quoted, shortened};
use crate::mind::terms::{Actor, Id, Score, Text, sparse};
use crate::mind::title::{Title, keywords};
use crate::mind::transition::{Announcement, Why};
use crate::mind::values::Decision;
use crate::mind::values::item::{Concern, Matter};
use crate::mind::values::rule::Target;
use crate::mind::{Command, Lens, Speaker, Turn};
use crate::time::Timestamp;

/// While this many are open, a new one must push out one that has not been admitted.
const MOST_OPEN: usize = 16;
const SUBJECT_CHARS: usize = 200;

vocabulary! {
    pub enum QuestionSource {
        PredictionError = "prediction_error",
        Contradiction = "contradiction",
        Observation = "observation",
    }
}

vocabulary! {
    pub enum QuestionEnd {
        Answered = "answered",
        Stale = "stale",
        /// Its goal was dropped or refused, or a newer question took its place.
        Dropped = "dropped",
    }
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Question {
        pub question_id: Id,
        pub source: QuestionSource,
        /// The prediction, belief or percept that raised it.
        pub source_id: Id,
        pub subject: Text,
        pub text: Text,
        pub raised_at: Timestamp,
        pub features: Features,
        ..
        /// Its investigation, once it has won attention.
        pub goal_id: Option<Id>,
        pub belief_id: Option<Id>,
        pub concern: Concern,
    }
}

fn title(subject: &str) -> Title {
    Text::from(format!("Investigate: {subject}")).into()
}

impl Lens<'_> {
    pub(in crate::mind) fn next_stale_question(&self) -> Option<Timestamp> {
        self.state
            .parts
            .attention
            .questions
            .first()
            .map(|it| it.raised_at + self.rules.attention.question_lasts)
    }
}

impl Turn<'_> {
    /// Raises a question, unless its subject has had one or the policy forbids being curious about it.
    pub(in crate::mind) fn wonder(
        &mut self,
        (source, source_id): (QuestionSource, &Id),
        subject: &str,
        belief_id: Option<Id>,
        concern: Concern,
        mut features: Features,
    ) {
        let subject = Text::from(shortened(subject, SUBJECT_CHARS));
        let (asked, open) = (title(&subject), &self.mind.state.parts.attention.questions);
        let unheard = open.iter().find(|it| it.goal_id.is_none()).map(|it| it.question_id.clone());
        let (is_full, known) =
            (open.len() >= MOST_OPEN, open.iter().position(|it| title(&it.subject).says_the_same_as(&asked)));
        if let Some(known) = known {
            // A question that lost its cycle gets another chance, with the stronger of each feature.
            if open[known].goal_id.is_none() {
                let old = &mut self.call_for_attention().questions[known].features;
                features.retain(|feature, value| old.get(feature).is_none_or(|old| old < value));
                old.extend(features);
            }
            return;
        }
        let matter = Matter { origin: Some(Origin::Curiosity), ..concern.matter(&subject) };
        let is_blocked = || self.evaluate(&[Target::CuriositySignal], &matter).0.decision == Decision::Block;
        // More news of what is being looked into is no new puzzle.
        let is_related = || {
            let words = keywords(&subject);
            open.iter().any(|it| keywords(&it.subject).iter().any(|word| words.contains(word)))
        };
        if is_full && unheard.is_none()
            || source == QuestionSource::Observation && is_related()
            || self.is_taken(&asked)
            || is_blocked()
        {
            return;
        }
        unheard.filter(|_| is_full).into_iter().for_each(|id| self.close_question(&id, QuestionEnd::Dropped));
        let text = match source {
            QuestionSource::PredictionError => format!("Why was it wrong to expect {:?}?", &*subject),
            QuestionSource::Contradiction => format!("Is it true that {:?}?", &*subject),
            QuestionSource::Observation => format!("What explains {:?}?", &*subject),
        };
        features.extend(self.lens().bearing(&subject));
        let counts = &mut self.mind.state.parts.metrics.edit().curiosity;
        counts.questions_raised += 1;
        let question_id = Id::numbered('q', counts.questions_raised);
        let (source_id, text, raised_at) = (source_id.clone(), text.into(), self.world.now);
        let question = Question {
            question_id,
            source,
            source_id,
            subject,
            text,
            raised_at,
            features,
            goal_id: None,
            belief_id,
            concern,
        };
        self.tell_of_question(Notice::QuestionRaised, &question, None);
        self.call_for_attention().questions.push(question);
    }

    fn question(&self, id: &Id) -> Option<(usize, Question)> {
        let questions = &self.mind.state.parts.attention.questions;
        questions.iter().position(|it| it.question_id == *id).map(|at| (at, questions[at].clone()))
    }

    pub(super) fn investigate(&mut self, id: &Id, score: Score) {
        let Some((at, question)) = self.question(id) else { return };
        let proposal = Proposal {
            description: Some(question.text.clone()),
            kind: Some(Kind::Investigation),
            created_by_reference: Some((&**id).into()),
            ..Proposal::concerning(title(&question.subject).into(), &question.concern)
        };
        let why = Why::new(Actor::CuriosityEngine, "its question won attention");
        match self.as_curiosity(|turn| turn.admit(proposal, score.get(), why)) {
            Ok(goal_id) => {
                self.mind.state.parts.attention.edit().questions[at].goal_id = Some(goal_id);
                self.mind.state.parts.metrics.edit().curiosity.questions_admitted += 1;
            }
            Err(_) => self.close_question(id, QuestionEnd::Dropped),
        }
    }

    fn as_curiosity<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let percept_id = self.speaker.percept_id.clone();
        self.as_speaker(Speaker { percept_id, ..Speaker::new(Actor::CuriosityEngine, self.world.now) }, work)
    }

    /// Closes the questions whose goals have closed, and those that have gone stale.
    pub(in crate::mind) fn follow_investigations(&mut self) {
        let (lasts, questions) =
            (self.world.rules.attention.question_lasts, &self.mind.state.parts.attention.questions);
        let end_of = |question: &Question| match question
            .goal_id
            .as_ref()
            .and_then(|id| self.find(id))
            .map(|it| it.state)
        {
            Some(GoalState::Completed) => Some(QuestionEnd::Answered),
            Some(GoalState::Dropped) => Some(QuestionEnd::Dropped),
            _ => (question.raised_at + lasts <= self.world.now).then_some(QuestionEnd::Stale),
        };
        let ended: Vec<_> = questions.iter().filter_map(|it| Some((end_of(it)?, it.clone()))).collect();
        for (end, question) in ended {
            // Work that someone has begun, or that the user has made theirs, goes on.
            let idle = self.sole_investigation(&question).filter(|it| !it.is_begun());
            match (end, idle) {
                (QuestionEnd::Stale, Some(goal)) => {
                    _ = self.as_curiosity(|turn| {
                        turn.remove(&goal.id, Why::arbiter("its question has gone stale"))
                    });
                }
                (QuestionEnd::Stale, None) if question.goal_id.is_none() => {
                    self.note_lead(Axis::Curiosity, &question.subject, &question.concern, None)
                }
                _ => {}
            }
            self.close_question(&question.question_id, end);
        }
    }

    /// A belief that the evidence has settled either way answers the doubt about it.
    pub(in crate::mind) fn settle_questions_on(&mut self, belief_id: &Id, answer: &str) {
        let questions = &self.mind.state.parts.attention.questions;
        let is_about_it =
            |it: &&Question| it.belief_id.as_ref() == Some(belief_id) && it.raised_at < self.world.now;
        for question in questions.iter().filter(is_about_it).cloned().collect::<Vec<_>>() {
            let is_the_agents =
                question.goal_id.as_ref().and_then(|id| self.find(id)).is_none_or(|it| !it.made_by_user());
            if is_the_agents {
                _ = self.as_curiosity(|turn| turn.answer(&question, Why::arbiter(answer.to_owned())));
            }
        }
    }

    /// A goal that the investigation was merged into, or with, is about more than this question.
    fn sole_investigation(&self, question: &Question) -> Option<Arc<Goal>> {
        self.open_by_id(question.goal_id.as_ref()?).filter(|it| it.grain.merged_from.is_empty()).cloned()
    }

    fn answer(&mut self, question: &Question, why: Why) -> Result<()> {
        if let Some(goal) = self.sole_investigation(question) {
            self.close(&goal.id, GoalState::Completed, why)?;
        }
        self.close_question(&question.question_id, QuestionEnd::Answered);
        Ok(())
    }

    fn close_question(&mut self, id: &Id, end: QuestionEnd) {
        let Some((at, question)) = self.question(id) else { return };
        self.mind.state.parts.attention.edit().questions.remove(at);
        let counts = &mut self.mind.state.parts.metrics.edit().curiosity;
        counts.questions_answered += u64::from(end == QuestionEnd::Answered);
        counts.questions_stale += u64::from(end == QuestionEnd::Stale);
        self.feel(Trigger::QuestionAnswered, f64::from(end == QuestionEnd::Answered));
        self.tell_of_question(Notice::QuestionClosed, &question, Some(end));
    }

    fn tell_of_question(&mut self, notice: Notice, question: &Question, reason: Option<QuestionEnd>) {
        let question = Box::new(question.clone());
        self.announcements.push(Announcement::Ready(Event::Question { notice, question, reason }));
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerQuestion {
    question_id: Id,
    /// Kept in the history of its investigation, which is completed.
    answer: Text,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Answered {
    question: Question,
}

impl Command for AnswerQuestion {
    type Reply = Answered;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Answered> {
        turn.world.rules.limits.text("answer", Some(&self.answer))?;
        let missing = || {
            Code::NotFound
                .at("question_id", format_args!("there is no open question {}", quoted(&self.question_id)))
        };
        let (_, question) = turn.question(&self.question_id).ok_or_else(missing)?;
        turn.answer(&question, Why::new(turn.speaker.actor, format!("answered: {}", self.answer)))?;
        Ok(Answered { question })
    }
}
