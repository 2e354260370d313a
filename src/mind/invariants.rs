//! What holds for every mind that was stored whole.

use std::ops::ControlFlow::{Break, Continue};

use super::goal::{Goal, GoalState, Tie};
use super::{Archive, State};

impl State {
    /// The first invariant that does not hold. It reads all of the mind's past, and quotes none of it.
    pub fn flaw(&self, archive: &dyn Archive) -> Option<String> {
        let (mut closed, mut audited, mut flaw) = ([0, 0], 0, None);
        archive.closed_goals(0, &mut |goal| {
            closed[usize::from(goal.state == GoalState::Dropped)] += 1;
            flaw = self.flaw_of(&goal, archive);
            if flaw.is_some() { Break(()) } else { Continue(()) }
        });
        archive.audit(0, &mut |_| {
            audited += 1;
            Continue(())
        });
        archive.files([0; 3], &mut |_| Continue(()));
        let head = &self.head;
        let flaws = [
            (closed != [head.completed, head.dropped], "a closed goal is missing"),
            (audited != head.audited, "an entry of the audit log is missing"),
            (
                head.focus.is_some() && !self.focus().is_some_and(|it| it.is_active()),
                "the focus is no intention",
            ),
        ];
        let open = || self.goals().values().find_map(|goal| self.flaw_of(goal, archive));
        flaw.or_else(open).or_else(|| first(flaws).map(String::from))
    }

    fn flaw_of(&self, goal: &Goal, archive: &dyn Archive) -> Option<String> {
        let mut last = None;
        archive.history(goal.number, 0, &mut |entry| {
            last = Some(entry);
            Continue(())
        });
        let is_open = |id| archive.number(id).is_some_and(|number| self.goals().contains_key(&number));
        let flaws = [
            (archive.number(&goal.id) != Some(goal.number), "cannot be found by its id"),
            (goal.is_open() != self.goals().contains_key(&goal.number), "is both open and closed"),
            (
                last.is_none_or(|last| last.state != goal.state),
                "has a state that its history does not end in",
            ),
            (goal.links.iter().any(|link| archive.number(&link.goal).is_none()), "is linked to no goal"),
            (goal.is_active() && goal.decision().holds(), "is pursued against the policy"),
            (goal.is_active() && goal.linked(Tie::Requires).any(is_open), "is pursued while it is blocked"),
        ];
        first(flaws).map(|flaw| format!("goal number {} {flaw}", goal.number))
    }
}

fn first(flaws: impl IntoIterator<Item = (bool, &'static str)>) -> Option<&'static str> {
    flaws.into_iter().find_map(|(found, flaw)| found.then_some(flaw))
}
