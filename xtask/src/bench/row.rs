//! One result, with those of the peers. Lower is always better.

use std::fmt;

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub enum Target {
    /// The best peer's result is at least this many times staticpool's.
    Times(f64),
    /// staticpool's result is below the best peer's.
    Ahead,
    AtMost(f64),
    /// staticpool's result is at most this much above the best peer's.
    Within(f64),
    /// staticpool's result is at most this many times the best peer's.
    WithinFactor(f64),
    /// Like `Times`, but missing it does not fail the run.
    Goal(f64),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Times(times) => write!(f, "{}x", round_to(times, 2)),
            Self::Ahead => write!(f, "ahead"),
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::Within(margin) => write!(f, "within {margin}"),
            Self::WithinFactor(factor) => write!(f, "within {factor}x"),
            Self::Goal(times) => write!(f, "goal {times}x"),
        }
    }
}

pub fn round_to(value: f64, decimal_count: i32) -> f64 {
    (value * 10f64.powi(decimal_count)).round() / 10f64.powi(decimal_count)
}

pub struct Row {
    pub section: String,
    pub title: String,
    pub unit: String,
    pub staticpool_result: f64,
    pub peers: Vec<(String, f64)>,
    /// Peers that do a different job. They are shown, and count for no ratio or target.
    pub floors: Vec<(String, f64)>,
    pub targets: Vec<Target>,
    pub is_charted: bool,
}

impl Row {
    pub fn find_best_peer(&self) -> Option<&(String, f64)> {
        self.peers.iter().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The best peer's result divided by staticpool's. Above 1, staticpool is better.
    pub fn get_ratio(&self) -> Option<f64> {
        let peer = self.find_best_peer()?.1;
        (self.staticpool_result > 0.0).then_some(peer / self.staticpool_result)
    }

    pub fn meets_target(&self, target: Target) -> bool {
        let peer = self.find_best_peer().map(|peer| peer.1);
        match target {
            Target::Times(times) | Target::Goal(times) => {
                peer.is_some_and(|peer| peer >= self.staticpool_result * times)
            }
            Target::Ahead => peer.is_some_and(|peer| self.staticpool_result < peer),
            Target::AtMost(limit) => self.staticpool_result <= limit,
            Target::Within(margin) => {
                peer.is_some_and(|peer| self.staticpool_result <= peer + margin)
            }
            Target::WithinFactor(factor) => {
                peer.is_some_and(|peer| self.staticpool_result <= peer * factor)
            }
        }
    }

    pub fn is_missed(&self) -> bool {
        let is_required = |target: &&Target| !matches!(target, Target::Goal(_));
        self.targets
            .iter()
            .filter(is_required)
            .any(|target| !self.meets_target(*target))
    }

    /// The title, result, ratio, target results and peers, the best first and the floors last.
    pub fn format_cells(&self) -> [String; 5] {
        let format_result = |target: &Target| match (self.meets_target(*target), target) {
            (true, _) => format!("{target}: met"),
            (false, Target::Goal(_)) => format!("{target}: not yet"),
            (false, _) => format!("{target}: MISSED"),
        };
        let mut peers = self.peers.clone();
        peers.sort_by(|a, b| a.1.total_cmp(&b.1));
        let peer = |(name, value): &(String, f64)| format!("{name} {}", round_to(*value, 1));
        let floors = self
            .floors
            .iter()
            .map(|floor| format!("floor: {}", peer(floor)));
        [
            self.title.clone(),
            format!("{} {}", round_to(self.staticpool_result, 1), self.unit),
            self.get_ratio()
                .map(|ratio| format!("{ratio:.2}x"))
                .unwrap_or_default(),
            Vec::from_iter(self.targets.iter().map(format_result)).join("; "),
            Vec::from_iter(peers.iter().map(peer).chain(floors)).join(", "),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_row(staticpool_result: f64, peers: &[f64], target: Target) -> Row {
        Row {
            section: String::new(),
            title: String::new(),
            unit: "instr".into(),
            staticpool_result,
            peers: Vec::from_iter(peers.iter().map(|&result| ("peer".into(), result))),
            floors: vec![("inlined".into(), 10.0)],
            targets: vec![target],
            is_charted: false,
        }
    }

    #[test]
    fn floor_is_shown_without_ratio() {
        let [_, _, ratio, _, peers] = create_row(50.0, &[], Target::AtMost(60.0)).format_cells();
        assert_eq!((&*ratio, &*peers), ("", "floor: inlined 10"));
    }

    #[test]
    fn factor_applies_to_best_peer_and_not_to_floor() {
        let target = Target::WithinFactor(2.0);
        assert!(!create_row(80.0, &[90.0, 40.0], target).is_missed());
        assert!(create_row(80.1, &[90.0, 40.0], target).is_missed());
        assert!(create_row(1.0, &[], target).is_missed());
    }
}
