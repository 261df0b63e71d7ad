//! Prints rows as they are measured, writes them to the docs, and checks their targets.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::{Selection, chart, row::Row};

const COLUMNS: [&str; 5] = ["Workload", "staticpool", "Ratio", "Target", "Peers"];
const RATIO_NOTE: &str =
    "The ratio is the best peer's result divided by staticpool's: above 1, staticpool is better.";

pub struct Report {
    /// `firmware` or `desktop`.
    platform: &'static str,
    /// The tools and the machine, a line each.
    conditions: Vec<String>,
    rows: Vec<Row>,
}

fn print_row([title, staticpool_result, ratio, target, peers]: [&str; 5]) {
    println!(
        "{}",
        format!("{title:<60}{staticpool_result:>14}{ratio:>8}  {target:<20} {peers}").trim_end()
    );
}

/// Targets are for maintainers, so only the printed output has them.
fn format_markdown_row([title, staticpool_result, ratio, _, peers]: [&str; 5]) -> String {
    format!("| {title} | {staticpool_result} | {ratio} | {peers} |\n")
}

impl Report {
    pub fn new(platform: &'static str, conditions: Vec<String>) -> Self {
        println!("{}\n{RATIO_NOTE}\n", conditions.join("\n"));
        print_row(COLUMNS);
        Self {
            platform,
            conditions,
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, row: Row) {
        if self
            .rows
            .last()
            .is_none_or(|last| last.section != row.section)
        {
            println!("\n== {}", row.section);
        }
        print_row(row.format_cells().each_ref().map(String::as_str));
        self.rows.push(row);
    }

    /// Fails if a target was missed, after the docs have been written.
    pub fn finish(self, sh: &Shell, selection: &Selection) -> Result<()> {
        let platform = self.platform;
        if selection.docs {
            sh.write_file(
                format!("docs/figures/{platform}.md"),
                self.format_markdown(),
            )?;
            let chart = chart::draw_chart(platform, &self.rows)?;
            sh.write_file(format!("docs/figures/{platform}.svg"), chart)?;
            println!("\nwrote docs/figures/{platform}.md and {platform}.svg");
        }
        let missed = self.rows.iter().filter(|row| row.is_missed());
        let missed = Vec::from_iter(missed.map(|row| &*row.title));
        ensure!(
            missed.is_empty(),
            "these {platform} rows miss a target:\n  {}",
            missed.join("\n  ")
        );
        Ok(())
    }

    fn format_markdown(&self) -> String {
        let (platform, conditions) = (self.platform, self.conditions.join("\n- "));
        let mut text = format!(
            "# Figures: {platform}\n\n\
             `cargo xtask bench {platform} --docs` writes this page.\n\
             [Benchmarks](../internals/benchmarks.md) has the method.\n{RATIO_NOTE}\n\n\
             - {conditions}\n\n\
             ![The ratios as a chart]({platform}.svg)\n"
        );
        for rows in self.rows.chunk_by(|a, b| a.section == b.section) {
            text += &format!("\n## {}\n\n", rows[0].section);
            text += &format_markdown_row(COLUMNS);
            text += "|---|--:|--:|---|\n";
            // Rows that differ only in their targets are shown once.
            let mut seen_lines = HashSet::new();
            for row in rows {
                let line = format_markdown_row(row.format_cells().each_ref().map(String::as_str));
                if seen_lines.insert(line.clone()) {
                    text += &line;
                }
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::{super::row::Target, *};

    #[test]
    fn page_shows_loss_once_without_targets() {
        let mut report = Report::new("firmware", Vec::new());
        for target in [Target::Ahead, Target::AtMost(72.0)] {
            report.add(Row {
                section: "Closures".into(),
                title: "burst".into(),
                unit: "instr".into(),
                staticpool_result: 80.0,
                peers: vec![("Embassy".into(), 40.0)],
                floors: Vec::new(),
                targets: vec![target],
                is_charted: false,
            });
        }
        let table = "| Workload | staticpool | Ratio | Peers |\n|---|--:|--:|---|\n\
                     | burst | 80 instr | 0.50x | Embassy 40 |\n";
        assert!(report.format_markdown().ends_with(table));
    }
}
