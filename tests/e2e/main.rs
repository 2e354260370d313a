//! The real binary against a real nats-server, which each test starts on a port of its own.

mod advisor;
mod backup;
mod cli;
mod cli_operations;
mod cli_output;
mod connection;
mod console;
mod contract;
mod demo;
mod doctor;
mod durability;
mod erasure;
mod examples;
mod faults;
mod limits;
mod mcp;
mod motivation;
mod overload;
mod permissions;
mod policy;
mod retention;
mod saved_files;
mod schemas;
#[path = "../support/mod.rs"]
mod support;
mod timers;
mod web;

use serde_json::Value;

/// The events' types without the leading `intent.`.
fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| &event["type"].as_str().unwrap()["intent.".len()..]).collect()
}

/// The titles of goals or intentions.
fn titles(goals: &Value) -> Vec<&str> {
    goals.as_array().unwrap().iter().map(|goal| goal["title"].as_str().unwrap()).collect()
}
