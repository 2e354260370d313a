//! intentd gives an AI agent lasting goals. `docs/architecture.md` says how the modules fit.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod advisor;
pub mod api;
pub mod bus;
pub mod cli;
mod cluster;
mod console;
mod daemon;
pub mod engine;
mod http;
mod mcp;
mod metrics;
pub mod mind;
pub mod offline;
mod policy_files;
pub mod settings;
pub mod store;
pub mod time;
