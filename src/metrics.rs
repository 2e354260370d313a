//! What `/metrics` shows. Every label is a word of the program's own, so none can name a user or hold
//! their text.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type By<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

/// Declares each metric once: its field, which is also its name, and its help.
macro_rules! metrics {
    ($(#[doc = $help:literal] $name:ident: $type:ty $(= $new:expr)?,)+) => {
        pub struct Metrics {
            registry: Registry,
            $(#[doc = $help] pub $name: $type,)+
        }

        pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
            let mut registry = Registry::with_prefix("intentd");
            $(
                let $name: $type = metrics!(@new $($new)?);
                registry.register(stringify!($name), $help.trim().trim_end_matches('.'), $name.clone());
            )+
            Metrics { registry, $($name,)+ }
        });
    };
    (@new) => { Default::default() };
    (@new $new:expr) => { $new };
}

metrics! {
    /// 1 while the daemon is connected and serving.
    ready: Gauge,
    /// Percepts that are in the stream, and not yet committed.
    percept_lag: Gauge,
    /// Events that are committed, and not yet stored in their stream.
    outbox_pending: Gauge,
    /// How long the oldest of those events has waited.
    outbox_age_seconds: Gauge<f64, AtomicU64>,
    /// Erasures and ephemeral percepts whose messages have yet to leave the streams.
    deletions_pending: Gauge,
    /// Minds that are loaded.
    minds_in_memory: Gauge,
    /// The size of the store's file.
    store_bytes: Gauge,
    /// Percepts from the stream, by what they did.
    percepts: By<1, Counter>,
    /// Percepts that were deleted from the stream before they were read.
    percepts_lost: Counter,
    /// Events that were committed, by type.
    events: Family<[(&'static str, EventType); 1], Counter>,
    /// Decisions on new goals, changed decisions on old ones, and commands that the policy refused.
    policy_decisions: By<1, Counter>,
    /// Requests that were answered, by operation and by `ok` or the error's code.
    requests: By<2, Counter>,
    /// How long it took to make a batch durable.
    commit_seconds: Histogram = seconds(),
    /// How many percepts and commands a batch held.
    batch_inputs: Histogram = Histogram::new(exponential_buckets(1.0, 4.0, 7)),
    /// From a request's arrival to its reply.
    request_seconds: By<1, Histogram> = Family::new_with_constructor(seconds),
}

/// A noun and a verb.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct EventType(pub (&'static str, &'static str));

impl prometheus_client::encoding::EncodeLabelValue for EventType {
    fn encode(&self, encoder: &mut prometheus_client::encoding::LabelValueEncoder) -> std::fmt::Result {
        std::fmt::Write::write_fmt(encoder, format_args!("{}.{}", self.0.0, self.0.1))
    }
}

fn seconds() -> Histogram {
    Histogram::new([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0])
}

/// In Prometheus's text format.
pub fn render() -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    _ = prometheus_client::encoding::prometheus_text::encode(&mut text, &METRICS.registry);
    text
}
