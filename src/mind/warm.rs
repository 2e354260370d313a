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

type Group<T> = SmallVec<[T; GROUP]>;

fn read<'a, T, U>(items: &'a [T], step: impl Fn(&'a T) -> U) {
    items.iter().for_each(|item| _ = black_box(step(item)));
}

/// Each mind comes with the title that its percept names.
pub fn minds<'a>(each: impl Iterator<Item = (&'a Mind, Option<&'a Title>)>) {
    let (minds, titles): (Group<_>, Group<_>) = each.unzip();
    read(&minds, |Mind { state, index, queues, .. }| {
        (state.head, state.parts.mood.at, index.weight(), queues.seated.len())
    });
    read(&minds, |Mind { state, index, .. }| {
        (
            index.next_check(),
            state.goals().last_key_value(),
            state.active().first().map(Arc::as_ptr),
            state.parts.mood.strain,
        )
    });
    read(&minds, |mind| read(&mind.queues.seated, |standing| *standing));
    read(&minds, |mind| mind.queues.each().next().and_then(|mut queue| queue.next().copied()));
    let numbers: Group<_> =
        minds.iter().zip(titles).map(|(mind, title)| mind.index.titled_like(title?).next()).collect();
    let named: Group<_> =
        minds.iter().zip(numbers).filter_map(|(mind, number)| mind.state.goals().get(&number?)).collect();
    whole_goals(&named);
}

/// Each copy of a state comes with the update that it is about to absorb.
pub fn copies<'a>(each: impl Iterator<Item = (&'a State, &'a Update)>) {
    let each: Group<_> = each.filter_map(|(state, update)| Some((state, update.goals.first()?))).collect();
    read(&each, |(state, new)| {
        (state.head, state.active().len(), Arc::strong_count(new), new.number, new.state)
    });
    read(&each, |(state, _)| (state.goals().last_key_value(), state.active().first().map(Arc::as_ptr)));
    whole_goals(&each.iter().filter_map(|(state, new)| state.goals().get(&new.number)).collect::<Group<_>>());
}

/// For scoring and showing them.
pub fn intentions(state: &State) {
    black_box((state.parts.mood.is(&Default::default()), state.active().first().map(Arc::as_ptr)));
    black_box((state.parts.mood.at, state.parts.mood.strain, state.parts.mood.lifts));
    goals(state.active());
}

/// With all that copying or dropping one touches.
fn whole_goals(each: &[&Arc<Goal>]) {
    goals(each);
    read(each, |goal| [&goal.trigger_summary, &goal.reference].map(|text| text.as_ref()?.bytes().next()));
}

/// Their records, which span a dozen cache lines, their titles and their labels.
fn goals(goals: &[impl Borrow<Arc<Goal>>]) {
    read(goals, |goal| {
        let Goal {
            id,
            number,
            state,
            details,
            window,
            links,
            clock,
            signal,
            stats,
            last_percept,
            decided_at,
            ..
        } = &**goal.borrow();
        let lengths =
            [id.len(), links.len(), details.people.len(), last_percept.as_ref().map_or(0, |it| it.id.len())];
        (
            lengths,
            *number,
            *state,
            details.priority,
            details.hobby_id.is_some(),
            *window,
            *clock,
            *signal,
            *stats,
            *decided_at,
        )
    });
    read(goals, |goal| {
        let Goal { title, details, gate, .. } = &**goal.borrow();
        (
            title.bytes().next(),
            gate.life_areas.len(),
            details.tags.first().map(|it| it.len()),
            details.tags.last().map(|it| it.len()),
        )
    });
}
