//! Separates a row's floors from its peers, and derives the target of a row that has none.

use super::rows::{BURST, ONE, define_program};
use super::spec::{BenchmarkSpec, Implementation, Metric};
use crate::bench::row::Target::{self, AtMost, Times, WithinFactor};

/// RTIC's inlined tasks have no queue. Embassy's queue is lock-free, so only its timers and signals
/// mask interrupts.
pub fn is_floor(peer: &Implementation, metric: Metric) -> bool {
    match peer.bin {
        "rtic_tasks" => true,
        "embassy" | "embassy_wakes" => matches!(metric, Metric::Masked(_)),
        _ => false,
    }
}

/// Returns the limit of the longest masked interval.
pub fn get_masked_limit(features: &[&str]) -> f64 {
    if features.contains(&"freertos") {
        180.0
    } else {
        100.0
    }
}

/// Gives a target to each row of `specs` that has none: the limit for a masked interval, else the
/// target of the same measurement in an earlier row, else level with the best peer, else twice a
/// plain closure on the same backend.
pub fn assign_default_targets(specs: &mut [BenchmarkSpec]) {
    for index in 0..specs.len() {
        let (earlier_specs, [spec, ..]) = specs.split_at_mut(index) else {
            break;
        };
        if spec.targets.is_empty() {
            let target = find_earlier_target(earlier_specs, spec);
            spec.targets = vec![target.unwrap_or_else(|| derive_target(spec))];
        }
    }
}

/// A target that is relative applies only with the same peers.
fn find_earlier_target(earlier_specs: &[BenchmarkSpec], spec: &BenchmarkSpec) -> Option<Target> {
    let list_peers = |spec: &BenchmarkSpec| Vec::from_iter(spec.peers.iter().map(|peer| peer.bin));
    let mut same_specs = earlier_specs
        .iter()
        .filter(|other| other.title == spec.title);
    same_specs.find_map(|other| {
        let target = *other.targets.first()?;
        (matches!(target, AtMost(_)) || list_peers(other) == list_peers(spec)).then_some(target)
    })
}

/// Adds the plain closure as a peer if the target refers to that.
fn derive_target(spec: &mut BenchmarkSpec) -> Target {
    let metric = match spec.metric {
        Metric::Masked(_) => return AtMost(get_masked_limit(&spec.build.features)),
        _ if !spec.peers.is_empty() => return Times(1.0),
        Metric::Cost("one at a time" | "capacity 1") => ONE,
        Metric::Cost(_) if spec.staticpool.bin == "calls" => ONE,
        Metric::Cost(_) => BURST,
        metric => metric,
    };
    spec.peers.push(Implementation {
        metric: Some(metric),
        ..define_program("plain closure", "execute", &[])
    });
    WithinFactor(2.0)
}

#[cfg(test)]
mod tests {
    use super::super::rows::create_all_specs;

    fn describe_target(title: &str) -> (String, Vec<&'static str>, Vec<&'static str>) {
        let mut specs = create_all_specs().into_iter();
        let spec = specs.rfind(|spec| spec.title == title).unwrap();
        let [peers, floors] = [spec.peers, spec.floors]
            .map(|programs| Vec::from_iter(programs.iter().map(|program| program.name)));
        (spec.targets[0].to_string(), peers, floors)
    }

    #[test]
    fn row_repeats_explicit_target() {
        let expected = ("at most 120".into(), vec![], vec!["RTIC tasks"]);
        assert_eq!(describe_target("m3 O3 bare work: burst"), expected);
    }

    #[test]
    fn row_with_peer_must_be_level() {
        let expected = ("1x".into(), vec!["RTIC channel"], vec![]);
        assert_eq!(describe_target("m3 Os bare lane: burst"), expected);
    }

    #[test]
    fn row_with_only_floor_is_compared_with_plain_closure() {
        let expected = (
            "within 2x".into(),
            vec!["plain closure"],
            vec!["RTIC tasks"],
        );
        assert_eq!(describe_target("m3 Os bare work: burst"), expected);
    }

    #[test]
    fn lock_free_queue_is_floor_of_masked_interval() {
        let expected = ("at most 100".into(), vec!["RTIC channel"], vec!["Embassy"]);
        assert_eq!(describe_target("m3 Os bare execute: masked"), expected);
    }
}
