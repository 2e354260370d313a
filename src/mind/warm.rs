//! Has the processor fetch what is about to be read. It changes nothing but speed.
//!
//! Among thousands of minds nearly every pointer leads out of the caches, and a percept follows dozens,
//! each after the other. Here each step is taken for several minds or goals in a row, so that the waits
//! overlap.

use std::borrow::Borrow;
use std::hint::black_box;
use std::sync::Arc;

use smallvec::SmallVec;

use super::goal::Goal;
use super::title::Title;
use super::{Mind, State, Update};

/// About as many as a processor fetches at once.
pub const GROUP: usize = 16;

type Group<T> = SmallVec<T, GROUP>;

fn read<'a, T, U>(items: &'a [T], step: impl Fn(&'a T) -> U) {
    items.iter().for_each(|item| _ = black_box(step(item)));
}

/// For applying a percept. Each mind comes with the title that its percept names.
pub fn minds<'a>(each: impl Iterator<Item = (&'a Mind, Option<&'a Title>)>) {
    let (minds, titles): (Group<_>, Group<_>) = each.unzip();
    read(&minds, |it| (it.state.head, it.state.parts.mood.at, it.index.weight(), it.queues.seated.len()));
    read(&minds, |it| (it.index.next_check(), lists(&it.state), it.state.parts.mood.strain));
    read(&minds, |it| read(&it.queues.seated, |standing| *standing));
    read(&minds, |it| it.queues.each().next().and_then(|mut queue| queue.next().copied()));
    let numbers: Group<_> =
        minds.iter().zip(titles).map(|(it, title)| it.index.titled_like(title?).next()).collect();
    replaced(minds.iter().zip(numbers).filter_map(|(it, number)| it.state.goals().get(&number?)));
}

/// Each copy of a state comes with the update that it is about to absorb.
pub fn copies<'a>(each: impl Iterator<Item = (&'a State, &'a Update)>) {
    let each: Group<_> = each.filter_map(|(state, update)| Some((state, update.goals.first()?))).collect();
    read(&each, |(state, new)| (state.head, Arc::strong_count(new), new.number, new.state));
    read(&each, |(state, _)| lists(state));
    replaced(each.iter().filter_map(|(state, new)| state.goals().get(&new.number)));
}

/// For scoring and showing them.
pub fn intentions(state: &State) {
    black_box((state.active().first().map(Arc::as_ptr), state.parts.mood.strain, state.parts.mood.lifts));
    goals(state.active());
}

fn lists(state: &State) -> impl Sized {
    (state.goals().last_key_value(), state.active().first().map(Arc::as_ptr))
}

/// With all that copying or dropping one touches.
fn replaced<'a>(each: impl Iterator<Item = &'a Arc<Goal>>) {
    let each: Group<_> = each.collect();
    goals(&each);
    read(&each, |goal| [&goal.trigger_summary, &goal.reference].map(|text| text.as_ref()?.bytes().next()));
}

/// Their records, by fields from all over the dozen cache lines of each, and then their titles and labels.
fn goals(each: &[impl Borrow<Arc<Goal>>]) {
    read(each, |goal| {
        let goal = goal.borrow();
        let (details, percept) = (&goal.details, goal.last_percept.as_ref().map(|it| it.id.len()));
        let lengths = (goal.id.len(), goal.links.len(), details.people.len(), details.hobby_id.is_some());
        let times = (goal.window, goal.clock, goal.signal, goal.decided_at);
        (lengths, times, percept, goal.number, goal.state, goal.stats, details.priority)
    });
    read(each, |goal| {
        let Goal { title, details, gate, .. } = &**goal.borrow();
        let tags = [details.tags.first(), details.tags.last()].map(|tag| tag.map(|it| it.len()));
        (title.bytes().next(), gate.life_areas.len(), tags)
    });
}
