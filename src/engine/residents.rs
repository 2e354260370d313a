//! The minds that are in memory, and the copies of them that queries read.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::mind::terms::UserId;
use crate::mind::{Mind, State, Update, warm};

/// Each resident mind as last committed. A view shares its goals with the writer's mind.
#[derive(Default)]
pub struct Views(Mutex<HashMap<UserId, Arc<State>>>);

impl Views {
    pub fn get(&self, user: &UserId) -> Option<Arc<State>> {
        self.0.lock().get(user).cloned()
    }

    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    /// A view that a query is reading is copied, and any other is changed in place.
    pub fn absorb(&self, updates: Vec<(UserId, Update)>) {
        let mut updates = updates.into_iter();
        while updates.len() > 0 {
            let mut views = self.0.lock();
            let next = updates.as_slice().iter().take(warm::GROUP);
            warm::copies(next.filter_map(|(user, update)| Some((&**views.get(user)?, update))));
            for (user, update) in updates.by_ref().take(warm::GROUP) {
                if let Some(view) = views.get_mut(&user) {
                    Arc::make_mut(view).absorb(update);
                }
            }
        }
    }
}

struct Resident {
    mind: Mind,
    /// It was used since eviction last passed it.
    used: bool,
    /// The last batch that it was part of.
    batch: u64,
}

/// Minds leave in the order they came, but one that was used meanwhile gets another round.
#[derive(Default)]
pub struct Residents {
    minds: HashMap<UserId, Box<Resident>>,
    rounds: VecDeque<UserId>,
    bytes: usize,
    batch: u64,
}

impl Residents {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Works on a user's mind. `load` gives it as last committed, if it is not in memory.
    pub fn with<T, E>(
        &mut self,
        user: &UserId,
        views: &Views,
        load: impl FnOnce() -> Result<Mind, E>,
        work: impl FnOnce(&mut Mind) -> T,
    ) -> Result<T, E> {
        let resident = match self.minds.get_mut(user) {
            Some(resident) => {
                resident.used = true;
                resident
            }
            None => {
                let mind = load()?;
                views.0.lock().insert(user.clone(), Arc::new(mind.state().clone()));
                self.bytes += mind.weight();
                self.rounds.push_back(user.clone());
                self.minds.entry(user.clone()).or_insert(Box::new(Resident { mind, used: false, batch: 0 }))
            }
        };
        resident.batch = self.batch;
        self.bytes -= resident.mind.weight();
        let result = work(&mut resident.mind);
        self.bytes += resident.mind.weight();
        Ok(result)
    }

    pub fn get(&self, user: &UserId) -> Option<&Mind> {
        self.minds.get(user).map(|resident| &resident.mind)
    }

    pub fn end_batch(&mut self) {
        self.batch += 1;
    }

    /// Call only when all earlier batches are committed. The minds of the open batch stay, and so
    /// does the last one, however large it is.
    pub fn shrink_to(&mut self, budget: usize, views: &Views) {
        for _ in 0..2 * self.rounds.len() {
            let too_many = self.bytes > budget && self.rounds.len() > 1;
            let Some(user) = self.rounds.pop_front_if(|_| too_many) else { break };
            let stays = |it: &mut Box<Resident>| std::mem::take(&mut it.used) || it.batch == self.batch;
            if self.minds.get_mut(&user).is_some_and(stays) {
                self.rounds.push_back(user);
            } else if let Some(resident) = self.minds.remove(&user) {
                self.bytes -= resident.mind.weight();
                let _dropped_outside_the_lock = views.0.lock().remove(&user);
            }
        }
    }
}
