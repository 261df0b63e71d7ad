//! `cargo xtask manual`: every Rust or C sample is compiled in CI, and every relative link resolves.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;
use xshell::Shell;

use super::{markdown::Project, projects};
use crate::c_api;

#[derive(Default)]
struct Page {
    anchors: Vec<String>,
    links: Vec<String>,
    samples: Vec<Sample>,
}

struct Sample {
    language: String,
    text: String,
    /// The last link to a source file in `examples` that precedes the sample.
    example_link: Option<String>,
}

fn parse_page(markdown: &str) -> Page {
    let mut page = Page::default();
    let (mut text, mut language, mut example_link) = (String::new(), String::new(), None);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_source = dest_url.ends_with(".rs") || dest_url.ends_with(".c");
                if is_source && dest_url.contains("examples/") {
                    example_link = Some(dest_url.to_string());
                }
                page.links.push(dest_url.into_string());
            }
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Start(Tag::CodeBlock(kind)) => {
                text.clear();
                language = match kind {
                    CodeBlockKind::Fenced(info) => info.into_string(),
                    CodeBlockKind::Indented => String::new(),
                };
            }
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => page.anchors.push(convert_to_anchor(&text)),
            Event::End(TagEnd::CodeBlock) => page.samples.push(Sample {
                language: language.clone(),
                text: text.clone(),
                example_link: example_link.clone(),
            }),
            _ => {}
        }
    }
    page
}

/// Follows GitHub's rules.
fn convert_to_anchor(heading: &str) -> String {
    let is_removed = |character: char| !character.is_alphanumeric() && !" -_".contains(character);
    let heading = heading.to_lowercase();
    heading.replace(is_removed, "").replace(' ', "-")
}

pub fn check_manual(sh: &Shell) -> Result<()> {
    let root = sh.current_dir();
    let mut paths = vec![PathBuf::from("README.md"), PathBuf::from("CHANGELOG.md")];
    for entry in WalkDir::new(root.join("docs")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            paths.push(path.strip_prefix(&root)?.into());
        }
    }
    for path in &paths {
        check_page(sh, path).with_context(|| path.display().to_string())?;
    }
    println!("ok: the links and samples of {} pages", paths.len());
    Ok(())
}

fn check_page(sh: &Shell, path: &Path) -> Result<()> {
    let markdown = sh.read_file(path)?;
    let page = parse_page(&markdown);
    for link in page.links.iter().filter(|link| !link.contains("://")) {
        check_link(sh, path, link)?;
    }
    if path == c_api::project::PAGE {
        return c_api::project::check_samples(sh);
    }
    let mut project_files = Vec::new();
    if path == projects::PAGE {
        for heading in projects::HEADINGS {
            project_files.extend(Project::from_markdown(&markdown, heading)?.files);
        }
    }
    let is_project_file =
        |sample: &&Sample| project_files.iter().any(|(_, text)| *text == sample.text);
    let mut samples = page
        .samples
        .iter()
        .filter(|sample| !is_project_file(sample));
    samples.try_for_each(|sample| check_sample(sh, path, sample))
}

fn check_link(sh: &Shell, path: &Path, link: &str) -> Result<()> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => path.into(),
        _ => path.with_file_name(file),
    };
    ensure!(sh.path_exists(&target), "the link `{link}` has no file");
    if !anchor.is_empty() {
        let anchors = parse_page(&sh.read_file(target)?).anchors;
        ensure!(
            anchors.contains(&anchor.into()),
            "the link `{link}` has no heading; there are {anchors:?}"
        );
    }
    Ok(())
}

fn check_sample(sh: &Shell, path: &Path, sample: &Sample) -> Result<()> {
    let Sample { language, text, .. } = sample;
    match &**language {
        "sh" | "text" | "toml" => {}
        "rust" | "rust,no_run" => ensure!(
            sh.read_file("src/lib.rs")?
                .contains(&format!("include_str!(\"../{}\")", path.display())),
            "the page has a doctest, so `Manual` in src/lib.rs must include it"
        ),
        _ => {
            let link = sample.example_link.as_ref().with_context(|| {
                format!("this `{language}` sample is no doctest, and follows no link to an example:\n{text}")
            })?;
            // The sample may omit lines of the example, but not change or reorder them.
            let source = sh.read_file(path.with_file_name(link))?;
            let mut source_lines = source.lines().map(str::trim);
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                ensure!(
                    source_lines.any(|source_line| source_line == line),
                    "the sample's line `{line}` is not in {link}, or is out of order"
                );
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks `markdown` as a page that `Manual` does not include, beside an example of two lines.
    fn check_markdown(markdown: &str) -> Result<()> {
        let sh = Shell::new()?;
        let directory = sh.create_temp_dir()?;
        sh.change_dir(directory.path());
        sh.write_file("src/lib.rs", "")?;
        sh.write_file("examples/demo.rs", "first();\nsecond();\n")?;
        sh.write_file("page.md", markdown)?;
        check_page(&sh, Path::new("page.md"))
    }

    fn assert_rejected(markdown: &str, expected_message: &str) {
        let message = check_markdown(markdown).unwrap_err().to_string();
        assert!(message.contains(expected_message), "{message}");
    }

    #[test]
    fn valid_links_and_excerpt_pass() {
        let page =
            "# C, `RISC-V`\n[a](#c-risc-v) [b](examples/demo.rs)\n```rust,ignore\nsecond();\n```";
        check_markdown(page).unwrap();
    }

    #[test]
    fn link_to_missing_file_fails() {
        assert_rejected("[a](missing.md)", "has no file");
    }

    #[test]
    fn link_to_missing_heading_fails() {
        assert_rejected("# Title\n[a](page.md#missing)", "has no heading");
    }

    #[test]
    fn doctest_outside_manual_item_fails() {
        assert_rejected("```rust\nfirst();\n```", "must include it");
    }

    #[test]
    fn sample_without_example_fails() {
        assert_rejected("1. Step\n\n   ```c\n   first();\n   ```", "follows no link");
    }

    #[test]
    fn reordered_excerpt_fails() {
        let page = "[a](examples/demo.rs)\n```rust,ignore\nsecond();\nfirst();\n```";
        assert_rejected(page, "`first();` is not in");
    }
}
