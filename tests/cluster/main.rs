//! Real nodes on nats-server 2.10.

mod failover;
mod features;
#[path = "../support/mod.rs"]
mod support;
