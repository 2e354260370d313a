//! Several daemons that share the users. `docs/scaling.md` says how it works and what it promises.
//!
//! JetStream holds all that must outlive a node: who holds which partition, each partition's journal,
//! and its last snapshot. A node's own stores are copies.

mod commons;
mod copies;
mod gateway;
mod joining;
mod journal;
mod lead;
mod member;
mod node;
mod partition;
mod policy;
mod publisher;
mod snapshots;
mod standing;
mod table;
mod transfer;

pub use self::joining::is_a_nodes;
pub use self::node::serve;
pub use self::transfer::import;
