//! What follows from a turn once the goals have settled: feelings, attention and urges.

use super::Trigger;
use crate::mind::Turn;
use crate::mind::event::{GoalVerb, IntentionVerb};
use crate::mind::transition::Announcement;

impl Turn<'_> {
    pub(in crate::mind) fn react(&mut self) {
        let (mut triggers, mut stalled) = (Vec::new(), Vec::new());
        for announcement in &self.announcements {
            let trigger = match announcement {
                Announcement::Goal(GoalVerb::Proposed, goal, ..) if goal.made_by_user() => {
                    Trigger::GoalRequested
                }
                Announcement::Goal(GoalVerb::Completed, ..) => Trigger::GoalCompleted,
                Announcement::Goal(GoalVerb::Stalled, goal, ..) => {
                    stalled.push(goal.clone());
                    Trigger::GoalStalled
                }
                Announcement::Intention(IntentionVerb::Focused, None, _)
                    if triggers.contains(&Trigger::GoalCompleted) =>
                {
                    Trigger::WorkDone
                }
                _ => continue,
            };
            // A project with twenty steps is one piece of news.
            triggers.extend(Some(trigger).filter(|it| !triggers.contains(it)));
        }
        triggers.into_iter().for_each(|trigger| self.feel(trigger, 1.0));
        stalled.iter().for_each(|goal| self.notice_stall(goal));
        self.follow_investigations();
        self.attend();
        self.reconsider_urges();
        self.settle();
        if !self.mind.state.parts.mood.is(&self.parts_before.mood) {
            self.announce_mood();
        }
    }
}
