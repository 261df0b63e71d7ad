//! Extracts a project from a Markdown page of the manual.

use anyhow::{Context, Result};

pub struct Project<'a> {
    /// Each file's path and text.
    pub files: Vec<(&'a str, &'a str)>,
    /// The expected standard output.
    pub expected_output: &'a str,
}

impl<'a> Project<'a> {
    /// In the section under `heading`, a fenced block is a file if the paragraph before it starts
    /// with a path in backticks. The `text` block is the output.
    pub fn from_markdown(page: &'a str, heading: &str) -> Result<Self> {
        let mut sections = page.split("\n## ");
        let section = sections.find(|section| section.lines().next() == Some(heading));
        let section = section.with_context(|| format!("the page has no section `{heading}`"))?;

        let (mut files, mut output) = (Vec::new(), None);
        let mut parts = section.split("```");
        while let (Some(prose), Some(block)) = (parts.next(), parts.next()) {
            let (language, text) = block.split_once('\n').context("a block has one line")?;
            let paragraph = prose.trim().rsplit("\n\n").next().unwrap_or_default();
            let path = paragraph
                .strip_prefix('`')
                .and_then(|rest| rest.split_once('`'));
            if language == "text" {
                output = Some(text);
            } else if let Some((path, _)) = path {
                files.push((path, text));
            }
        }
        let output = output.with_context(|| format!("`{heading}` shows no output"))?;
        Ok(Self {
            files,
            expected_output: output,
        })
    }
}
