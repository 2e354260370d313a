//! Who holds what. The table is one key, and each node renews all its leases by writing it on the
//! condition that nobody else has. So two nodes never hold a partition at once, and a node is
//! evicted only if it has not renewed since its evictor first saw it silent.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Random. The id of a partition's store is this plus its number.
    pub id: u64,
    pub nodes: BTreeMap<String, Presence>,
    pub partitions: Vec<Partition>,
    /// The node that publishes events and trims the streams.
    pub lead: Option<String>,
    /// The revision of the key that holds the policy.
    pub policy: u64,
    pub generation: Generation,
    /// It lags behind the publisher.
    pub published: Place,
    /// The journal may lack any record before this.
    pub trimmed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub holder: Option<String>,
    /// The record of the journal that its snapshot reflects.
    pub snapshot: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// Tells the process from an earlier one of the same name.
    pub instance: u64,
    pub beat: u64,
    /// The revision of the policy that it enforces.
    pub policy: u64,
    pub leaving: bool,
}

/// It rises when the event stream cannot be continued. Every partition then begins an epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    pub number: u64,
    /// The highest epoch that the stream was seen to hold.
    pub above: u64,
    /// None of its events is in the journal up to here.
    pub after: u64,
}

/// The journal is published through one record, and the event stream then ended here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub record: u64,
    pub stream_seq: u64,
}

/// Since when one node has seen each of the others unchanged. No two clocks are ever compared.
#[derive(Default)]
pub struct Silences(BTreeMap<String, (Presence, Instant)>);

impl Table {
    pub fn store_id(&self, partition: usize) -> u64 {
        self.id.wrapping_add(partition as u64)
    }

    pub fn is_our_store(&self, id: u64) -> bool {
        id.wrapping_sub(self.id) < self.partitions.len() as u64
    }

    pub fn held_by<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        (0..self.partitions.len()).filter(move |at| self.partitions[*at].holder.as_deref() == Some(name))
    }

    pub fn evict_silent(&mut self, silences: &mut Silences, now: Instant, lease: Duration) {
        silences.0.retain(|name, (seen, _)| self.nodes.get(name) == Some(seen));
        for (name, presence) in self.nodes.clone() {
            if now - silences.0.entry(name.clone()).or_insert((presence, now)).1 >= lease {
                self.remove(&name);
            }
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.nodes.remove(name);
        let holders = self.partitions.iter_mut().map(|partition| &mut partition.holder);
        holders.chain([&mut self.lead]).for_each(|holder| _ = holder.take_if(|holder| holder == name));
    }

    /// Has a node take what is free, up to its share. Returns what it holds beyond that, which it
    /// should stop and then release.
    pub fn balance(&mut self, name: &str) -> Vec<usize> {
        let staying: Vec<&String> =
            self.nodes.iter().filter(|(_, it)| !it.leaving).map(|(name, _)| name).collect();
        let Some(place) = staying.iter().position(|it| *it == name) else {
            return self.held_by(name).collect();
        };
        // The odd ones go to those who have most, which moves the fewest.
        let rank = |other: &str| (Reverse(self.held_by(other).count()), other.to_owned());
        let ahead = staying.iter().filter(|other| rank(other) < rank(name)).count();
        let (all, nodes) = (self.partitions.len(), staying.len());
        let share = all / nodes + usize::from(ahead < all % nodes);
        // A node that comes back tends to get the partitions of which it has copies.
        let preference = |at: &usize| (self.partitions[*at].holder.is_none(), at % nodes != place);
        let mut wanted: Vec<usize> = (0..all).filter(|at| self.partitions[*at].holder.is_none()).collect();
        wanted.extend(self.held_by(name));
        wanted.sort_by_key(preference);
        let mut surplus = wanted.split_off(share.min(wanted.len()));
        surplus.retain(|at| self.partitions[*at].holder.is_some());
        wanted.into_iter().for_each(|at| self.partitions[at].holder = Some(name.into()));
        self.lead.get_or_insert_with(|| name.into());
        surplus
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_even_out_and_only_a_surplus_moves() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut table =
                Table { partitions: vec![Partition::default(); random.usize(1..20)], ..Table::default() };
            for _ in 0..12 {
                let (name, mut moved) = (format!("n{}", random.u8(..6)), 0);
                let joins = table.nodes.insert(name.clone(), Presence::default()).is_none();
                if !joins {
                    table.remove(&name);
                }
                let mut names: Vec<String> = table.nodes.keys().cloned().collect();
                for _ in 0..4 {
                    random.shuffle(&mut names);
                    for name in &names {
                        for at in table.balance(name) {
                            (table.partitions[at].holder, moved) = (None, moved + 1);
                        }
                    }
                }
                let held: Vec<usize> = names.iter().map(|name| table.held_by(name).count()).collect();
                let (Some(least), Some(most)) = (held.iter().min(), held.iter().max()) else { continue };
                assert!(
                    most - least <= 1 && held.iter().sum::<usize>() == table.partitions.len(),
                    "{table:?}"
                );
                assert!(
                    moved <= if joins { *most } else { 0 } && table.lead.is_some(),
                    "seed {seed}: {moved}"
                );
            }
        }
    }

    #[test]
    fn only_a_whole_lease_of_silence_evicts() {
        let mut table = Table { partitions: vec![Partition::default()], ..Table::default() };
        table.nodes.insert("a".into(), Presence::default());
        table.balance("a");
        let (start, mut silences) = (Instant::now(), Silences::default());
        for (second, beat, stays) in [(0, 0, true), (2, 1, true), (4, 1, true), (5, 1, false)] {
            table.nodes.insert("a".into(), Presence { beat, ..Presence::default() });
            table.evict_silent(&mut silences, start + Duration::from_secs(second), Duration::from_secs(3));
            assert_eq!([table.lead.is_some(), table.partitions[0].holder.is_some()], [stays; 2]);
        }
    }
}
