//! The NATS service protocol: `$SRV.PING`, `$SRV.INFO` and `$SRV.STATS`.
//!
//! The client library's own service cannot put a body in an error, nor answer for an operation
//! that does not exist, so the daemon speaks the protocol itself.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::{OPERATIONS, Reply, Subjects};
use crate::metrics::METRICS;
use crate::time::Timestamp;

pub const NAME: &str = "intentd";
pub const QUEUE_GROUP: &str = "q";

pub struct Discovery {
    id: String,
    started: Timestamp,
    subjects: Subjects,
    /// In the order of [`OPERATIONS`].
    tallies: Mutex<Vec<Tally>>,
}

#[derive(Clone, Default)]
struct Tally {
    requests: u64,
    errors: u64,
    /// The code alone, since a message may hold a user's text.
    last_error: &'static str,
    time: Duration,
}

impl Discovery {
    pub fn new(subjects: Subjects) -> Self {
        let tallies = Mutex::new(vec![Tally::default(); OPERATIONS.len()]);
        Self { id: uuid::Uuid::new_v4().simple().to_string(), started: Timestamp::now(), subjects, tallies }
    }

    pub fn subjects(&self) -> Vec<String> {
        let scopes = [String::new(), format!(".{NAME}"), format!(".{NAME}.{}", self.id)];
        let of = |verb| scopes.iter().map(move |scope| format!("$SRV.{verb}{scope}"));
        ["PING", "INFO", "STATS"].into_iter().flat_map(of).collect()
    }

    pub fn count(&self, operation: usize, reply: &Reply, time: Duration) {
        let name = ("operation", OPERATIONS[operation].name);
        let code = reply.refusal.as_ref().map_or("ok", |refusal| refusal.code.as_str());
        METRICS.requests.get_or_create(&[name, ("code", code)]).inc();
        METRICS.request_seconds.get_or_create(&[name]).observe(time.as_secs_f64());
        if let Some(verdict) = reply.refusal.as_ref().and_then(|refusal| refusal.policy.as_ref()) {
            METRICS.policy_decisions.get_or_create(&[("decision", verdict.decision.as_str())]).inc();
        }
        let tally = &mut self.tallies.lock()[operation];
        tally.requests += 1;
        tally.time += time;
        if let Some(refusal) = &reply.refusal {
            tally.errors += 1;
            tally.last_error = refusal.code.as_str();
        }
    }

    pub fn answer(&self, subject: &str) -> Reply {
        let verb = subject.split('.').nth(1).unwrap_or_default().to_lowercase();
        let mut body = json!({
            "type": format!("io.nats.micro.v1.{verb}_response"),
            "name": NAME,
            "id": self.id,
            "version": env!("CARGO_PKG_VERSION"),
            "metadata": {},
        });
        let tallies = self.tallies.lock().clone();
        let endpoints = OPERATIONS.iter().zip(tallies).map(|(operation, tally)| {
            let mut endpoint = match verb.as_str() {
                "info" => json!({"metadata": {"description": operation.help}}),
                _ => json!({
                    "num_requests": tally.requests,
                    "num_errors": tally.errors,
                    "last_error": tally.last_error,
                    "processing_time": tally.time.as_nanos() as u64,
                    "average_processing_time": tally.time.as_nanos() as u64 / tally.requests.max(1),
                }),
            };
            endpoint["name"] = operation.full_name().replace('.', "_").into();
            endpoint["subject"] = self.subjects.operation(operation, "*", "*").into();
            endpoint["queue_group"] = QUEUE_GROUP.into();
            endpoint
        });
        match verb.as_str() {
            "info" => body["description"] = env!("CARGO_PKG_DESCRIPTION").into(),
            "stats" => body["started"] = self.started.to_string().into(),
            _ => return Reply::new(Ok(body), None),
        }
        body["endpoints"] = endpoints.collect::<Value>();
        Reply::new(Ok(body), None)
    }
}
