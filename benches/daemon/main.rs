//! Measures the release binary on default settings, beside its baselines, and prints each figure
//! with its target. Arguments choose among the parts, and `SEED` repeats a run.

mod bus;
mod cluster;
mod drain;
mod interfaces;
mod latency;
mod operations;
mod policy;
mod postgres;
mod queries;
mod relay;
mod report;
mod scale;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;
mod workload;

use self::support::Rig;
use self::workload::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USERS: usize = 10_000;

/// The parts that run when none is named. `soak` is the other.
const USUAL: &str =
    "drain latency consolidation queries policy operations interfaces large cluster plot million disk";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect::<Vec<_>>().join(" ");
    let seed =
        std::env::var("SEED").map_or_else(|_| fastrand::u64(..1_000_000), |seed| seed.parse().unwrap());
    println!("SEED={seed}, {} cores", std::thread::available_parallelism().unwrap());
    for part in if chosen.is_empty() { USUAL } else { &chosen }.split(' ') {
        match part {
            "drain" => drain::run(seed).await,
            "latency" => latency::run(seed).await,
            "consolidation" => latency::during_consolidation(seed).await,
            "queries" => queries::run(seed).await,
            "policy" => policy::run(seed),
            "operations" => operations::run(seed).await,
            "large" => scale::one_large_user(seed).await,
            "million" => scale::a_million_goals(seed).await,
            "disk" => scale::disk(seed).await,
            "interfaces" => interfaces::run(seed).await,
            "cluster" => cluster::run(seed).await,
            "plot" => latency::plot(seed).await,
            "soak" => soak::run(seed).await,
            _ => panic!("there is no part {part}: the parts are {USUAL} soak"),
        }
    }
    report::sum_up();
}

async fn populated(seed: u64, users: usize, goals_each: usize, settings: &[&str]) -> (Rig, Workload) {
    let (rig, mut workload) = (Rig::start(settings).await, Workload::new(seed, users));
    bus::fill(&rig, workload.seed_goals(goals_each)).await;
    rig.settled().await;
    bus::sync();
    (rig, workload)
}
