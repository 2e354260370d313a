//! From percept to event under steady load, beside a relay that only syncs.

use std::time::Duration;

use plotters::prelude::*;
use serde_json::json;

use crate::bus::{self, Timings, fill, percept_to_event};
use crate::drain::{last_event, yield_of};
use crate::report::{Target, report};
use crate::workload::{Percept, Workload};
use crate::{USERS, populated, relay};

/// The daemon's timings and the relay's, for the same percepts on the same broker.
async fn both(seed: u64, rate: u32, seconds: u32) -> [Timings; 2] {
    let (mut rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let (percepts, before) = (workload.take((rate * seconds) as usize), last_event(&rig).await);
    let ours = percept_to_event(&rig.broker.url(), percepts.clone(), rate).await;
    let each = yield_of(&rig, percepts.len(), before).await;
    rig.stop().await;
    bus::sync();
    [ours, relay::floor(&rig, percepts, rate, each).await]
}

/// Both runs span a checkpoint: the first by its length, and the second by its bytes.
pub async fn run(seed: u64) {
    for (rate, seconds, target) in [(1000, 75, 3.0), (10_000, 25, 25.0)] {
        let [ours, floor] = both(seed, rate, seconds).await;
        for (name, share, target) in [("p50", 0.5, Target::None), ("p99", 0.99, Target::AtMost(target))] {
            let what = format!(
                "Percept to event at {rate}/s, {name}, where the relay has {:.2}",
                floor.quantile(share)
            );
            report(&what, ours.quantile(share), "ms", target);
        }
    }
}

/// Draws latency against load.
pub async fn plot(seed: u64) {
    let mut runs = Vec::new();
    for rate in [1000, 5000, 10_000, 15_000, 20_000] {
        let timings = both(seed, rate, 12).await;
        let [ours, floor] = timings.each_ref().map(|it| [0.5, 0.99].map(|share| it.quantile(share)));
        println!("  {rate}/s: p50 and p99 of {ours:.1?} ms, where the relay has {floor:.1?}");
        runs.push((f64::from(rate), [ours, floor]));
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/latency.svg");
    let area = SVGBackend::new(path, (720, 400)).into_drawing_area();
    area.fill(&WHITE).unwrap();
    let mut chart = ChartBuilder::on(&area);
    chart.margin(16).x_label_area_size(44).y_label_area_size(56);
    let mut chart = chart.build_cartesian_2d(0.0..21_000.0, (0.1..10_000.0).log_scale()).unwrap();
    let (font, plain) = (("sans-serif", 15), |value: &f64| value.to_string());
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("percepts a second").y_desc("percept to event, ms").label_style(font).max_light_lines(0);
    mesh.x_label_formatter(&plain).y_label_formatter(&plain).x_labels(6).draw().unwrap();
    for (who, name, colour) in [(0, "intentd", RGBColor(0, 90, 181)), (1, "relay", RGBColor(170, 170, 170))] {
        for (which, quantile, width) in [(1, "p99", 3), (0, "p50", 1)] {
            let (points, style) =
                (runs.iter().map(|(rate, ms)| (*rate, ms[who][which])), colour.stroke_width(width));
            let line = chart.draw_series(LineSeries::new(points, style).point_size(2)).unwrap();
            line.label(format!("{name} {quantile}"))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font(font).background_style(WHITE).draw().unwrap();
    area.present().unwrap();
    println!("The plot is in {path}");
}

/// The large user is consolidated every two seconds.
pub async fn during_consolidation(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let large = Workload::new(seed, 1)
        .seed_goals(10_000)
        .map(|it| Percept { user: "large".into(), ..it })
        .collect::<Vec<_>>();
    fill(&rig, large).await;
    rig.settled().await;
    let (url, percepts) = (rig.broker.url(), workload.take(40_000));
    let load = bus::elsewhere(async move || percept_to_event(&url, percepts, 1000).await);
    let mut cycles = 0;
    while !load.is_finished() {
        assert_eq!(rig.command("large", "operator", "consolidation.run", json!({})).await["finished"], false);
        tokio::time::sleep(Duration::from_secs(2)).await;
        cycles += 1;
    }
    let what = format!("Percept to event at 1000/s, p99, over {cycles} cycles of 10,000 goals");
    report(&what, load.join().unwrap().quantile(0.99), "ms", Target::AtMost(3.0));
}
