//! The links from one file to others: the lines of an index, and includes.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use oncue_notes::project::{located, resolve};
use regex::{Captures, Regex};

use crate::format::Format;
use crate::hidden::{Code, line_breaks};
use crate::regex;

pub const MAX_LINK_DEPTH: usize = 4;

/// This matches `- [Title](file.md) — blurb`, as in a SPINE.md or a MEMORY.md.
static INDEX_LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)(?<line>^\s*(?:[-*+]|\d+\.)[^\S\n]+",
        r"\[[^\]\n]*\]\((?<file>[^)\s:]+\.(?i:md))\)",
        r"[ —–:-]*(?<blurb>.*)$)",
    ))
});
/// This matches `@file.md`, with which one instruction file includes another. It has a line of its
/// own, or it stands in a sentence.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)(?<line>^(?:[-*] +|See )?@(?<file>[^\s()]+\.md)[. ]*$)",
        r"|\B@(?<mention>[^\s()]+\.md)\b",
    ))
});
/// An agent may include any kind of file, and from anywhere.
static ANY_INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[\s(*])@[\w~./]"));

pub struct Link {
    pub target: PathBuf,
    pub context: LinkContext,
}

/// What a file inherits from whatever led the import to it.
#[derive(Clone, Default)]
pub struct LinkContext {
    /// The user or a link named the file, so it is imported even if its format is unknown.
    pub is_named: bool,
    /// An instruction file includes the file.
    pub is_included: bool,
    /// What an index says of the file.
    pub blurb: String,
    /// The number of links that led to the file.
    pub depth: usize,
}

/// A file whose links are being followed.
pub struct LinkingFile<'a> {
    pub path: &'a Path,
    pub format: Format,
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
    /// Finds the links that the import follows, and takes out each line that is only a link.
    pub fn unlink(&self, text: &str) -> Unlinked {
        let mut unlinked = Unlinked::default();

        let mut copied_to = 0;
        for link in self.links(text) {
            let file = link.name("file").or(link.name("mention"));
            let file = file.map_or("", |file| file.as_str());
            let folder = self.path.parent().unwrap_or(self.path);
            let target = located(&folder.join(file)).unwrap_or_default();

            // A link may not lead the import out of the file's own folder.
            if !resolve(&target).starts_with(resolve(folder)) {
                continue;
            }

            if let Some(line) = link.name("line") {
                unlinked.text += &text[copied_to..line.start()];
                unlinked.text += &line_breaks(line.as_str());
                copied_to = line.end();
            }

            if target.is_file() {
                let context = self.context_for(&link);
                unlinked.links.push(Link { target, context });
            } else {
                unlinked.missing.push(file.to_owned());
            }
        }

        unlinked.text += &text[copied_to..];
        unlinked
    }

    fn links<'t>(&self, text: &'t str) -> Vec<Captures<'t>> {
        if self.depth >= MAX_LINK_DEPTH {
            return Vec::new();
        }
        let pattern = match self.format {
            Format::Instructions => &INCLUDE,
            Format::FlatMemory => &INDEX_LINE,
            Format::Memory | Format::Hookify | Format::Skill | Format::Rule => return Vec::new(),
        };

        let code = Code::of(text);
        let links = pattern.captures_iter(text);
        links
            .filter(|link| code.around(link.get_match().end() - 1).is_none())
            .collect()
    }

    fn context_for(&self, link: &Captures) -> LinkContext {
        let blurb = link.name("blurb").map_or("", |blurb| blurb.as_str());
        LinkContext {
            is_named: true,
            is_included: self.format == Format::Instructions,
            blurb: blurb.to_owned(),
            depth: self.depth + 1,
        }
    }
}

/// Returns true if an agent may take a word of the text for an include.
pub fn may_include(text: &str) -> bool {
    let code = Code::of(text);
    let mut includes = ANY_INCLUDE.find_iter(text);
    includes.any(|include| code.around(include.end() - 1).is_none())
}
