//! The mind's behaviour, in virtual time, through the operations that callers use. Each test keeps
//! its mind in a real store.

mod arbiter;
mod attention;
mod consent;
mod consolidation;
mod gate;
mod gate_properties;
mod graph;
mod lifecycle;
mod merging;
mod motivation;
mod over_time;
mod percepts;
mod planning;
mod predictions;
mod properties;
mod purity;
mod reports;
mod sim;
