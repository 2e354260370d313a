//! The two queries that planners make all the time, beside a bare responder.

use std::time::Duration;

use crate::bus::{self, percept_to_event, request_rate, round_trips};
use crate::report::{Target, medians, report};
use crate::{USERS, populated};

pub async fn run(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let echo = bus::echo(rig.broker.url());
    let subject = |name: &str| format!("intent.query.u_{}.{name}", fastrand::usize(..USERS));
    for name in ["intention.focus", "intention.list"] {
        let mut size = 0;
        for _ in 0..500 {
            size += rig.nats.request(subject(name), "".into()).await.unwrap().payload.len();
        }
        let (ours, theirs) = (|| subject(name), || format!("echo.{}", size / 500));
        let mut rounds = Vec::new();
        for _ in 0..5 {
            let p50 = round_trips(&rig, 4000, Duration::ZERO, ours).await.quantile(0.5);
            let echo_p50 = round_trips(&rig, 4000, Duration::ZERO, theirs).await.quantile(0.5);
            rounds.push([p50, echo_p50, request_rate(&rig, ours).await, request_rate(&rig, theirs).await]);
        }
        let [p50, echo_p50, rate, echo_rate] = medians(&rounds);
        let what = format!("{name} p50, {:.0} µs against echo's {:.0}", p50 * 1e3, echo_p50 * 1e3);
        report(&what, p50 / echo_p50, "times", Target::AtMost(1.5));
        let what = format!("{name} rate, {rate:.0}/s against echo's {echo_rate:.0}");
        report(&what, rate / echo_rate, "times", Target::AtLeast(0.5));
    }
    rig.nats.publish("echo.stop", "".into()).await.unwrap();
    let (url, percepts) = (rig.broker.url(), workload.take(150_000));
    let load = bus::elsewhere(async move || percept_to_event(&url, percepts, 10_000).await);
    let either = || subject(if fastrand::bool() { "intention.focus" } else { "intention.list" });
    let timings = round_trips(&rig, 3000, Duration::from_millis(1), either).await;
    assert!(!load.is_finished(), "the load ended before the queries did");
    report("Both while 10,000 percepts/s flow, p99", timings.quantile(0.99), "ms", Target::AtMost(10.0));
    load.join().unwrap();
    echo.join().unwrap();
}
