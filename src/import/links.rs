//! The lines of a file that are not its own text: links to other files, and oncue's own rule.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oncue_notes::project::{located, resolve};
use regex::{Captures, Regex};

use crate::format::Format;
use crate::origin::Loader;
use crate::regex;

const MAX_LINK_DEPTH: usize = 4;

/// This matches `- [Title](file.md) — blurb`, as in a SPINE.md or a MEMORY.md.
static INDEX_LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)^\s*(?:[-*+]|\d+\.)[^\S\n]+",
        r"\[[^\]\n]*\]\((?<file>[^)\s:]+\.(?i:md))\)",
        r"[ —–:-]*(?<blurb>.*)$",
    ))
});
/// This matches `@file.md`, with which one instruction file includes another.
static INCLUDE_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(?:[-*] +|See )?@(?<file>\S+\.md)\b.*$"));
/// This matches the rule that `oncue init`, or cmr-memory, adds to an instruction file.
static INSTALLED_RULE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)<!-- (?:oncue|cmr-memory):start -->.*?<!-- (?:oncue|cmr-memory):end -->")
});

pub struct Link {
    pub target: PathBuf,
    pub context: LinkContext,
}

/// What a file inherits from whatever led the import to it.
#[derive(Clone, Default)]
pub struct LinkContext {
    /// The user or a link named the file, so it is imported even if its format is unknown.
    pub is_named: bool,
    /// What an index says of the file.
    pub blurb: String,
    /// The agent that loads the file because another file includes it.
    pub loader: Option<Loader>,
    /// The number of links that led to the file.
    pub depth: usize,
}

/// A file whose links are being followed.
pub struct LinkingFile<'a> {
    pub path: &'a Path,
    pub format: Format,
    pub loader: Option<&'a Loader>,
    pub depth: usize,
}

/// A text and the links that were taken out of it. Its other lines keep their numbers.
#[derive(Default)]
pub struct Unlinked {
    pub text: String,
    pub links: Vec<Link>,
    /// The linked files that do not exist, as the text names them.
    pub missing: Vec<String>,
}

impl LinkingFile<'_> {
    /// Takes the installed rule, and each link that the import follows, out of the file's text.
    pub fn unlink(&self, text: &str) -> Unlinked {
        let text = INSTALLED_RULE.replace_all(text, |rule: &Captures| line_breaks(&rule[0]));
        let mut unlinked = Unlinked::default();

        let mut copied_to = 0;
        for line in self.link_lines(&text) {
            let target = located(&self.path.with_file_name(&line["file"])).unwrap_or_default();
            if !self.is_beside(&target) {
                continue;
            }

            let whole = line.get_match();
            unlinked.text += &text[copied_to..whole.start()];
            unlinked.text += &line_breaks(whole.as_str());
            copied_to = whole.end();

            if target.is_file() {
                let context = self.context_for(&line);
                unlinked.links.push(Link { target, context });
            } else {
                unlinked.missing.push(line["file"].to_owned());
            }
        }

        unlinked.text += &text[copied_to..];
        unlinked
    }

    fn link_lines<'t>(&self, text: &'t str) -> Vec<Captures<'t>> {
        if self.depth >= MAX_LINK_DEPTH {
            return Vec::new();
        }
        match self.format {
            Format::Instructions => INCLUDE_LINE.captures_iter(text).collect(),
            Format::FlatMemory => INDEX_LINE.captures_iter(text).collect(),
            Format::Memory | Format::Skill | Format::Rule => Vec::new(),
        }
    }

    /// A link may not lead the import out of the file's own folder.
    fn is_beside(&self, target: &Path) -> bool {
        let folder = self.path.parent();
        folder.is_some_and(|folder| resolve(target).starts_with(resolve(folder)))
    }

    fn context_for(&self, line: &Captures) -> LinkContext {
        // An agent loads what its instructions include, but not what an index lists.
        let loader = match self.format {
            Format::Instructions => self.loader.cloned(),
            _ => None,
        };
        let blurb = line.name("blurb").map_or("", |blurb| blurb.as_str());

        LinkContext {
            is_named: true,
            blurb: blurb.to_owned(),
            loader,
            depth: self.depth + 1,
        }
    }
}

/// Returns the text's index lines, then its includes, and then any installed rule.
pub fn links_and_installed_rule(text: &str) -> impl Iterator<Item = &str> {
    [&INDEX_LINE, &INCLUDE_LINE, &INSTALLED_RULE]
        .into_iter()
        .flat_map(move |pattern| pattern.find_iter(text))
        .map(|found| found.as_str().trim())
}

fn line_breaks(text: &str) -> String {
    text.matches('\n').collect()
}
