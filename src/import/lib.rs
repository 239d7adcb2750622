//! Other tools' memory and rule files, read as notes. A source is never changed.

pub mod cmr;
mod derive;
mod formats;
mod frontmatter;
mod home;
mod outline;
pub mod record;
mod split;
mod tags;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use formats::{Format, lower_case_name};
use oncue_base::files;
use oncue_base::text::head;
use oncue_notes::note::Loaded;
use oncue_notes::project::{located, resolve};
use split::Part;

pub use derive::own_subject;

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const DEEPEST_FOLDER: usize = 8;
const SKIPPED_FOLDERS: [&str; 7] = [
    ".git",
    ".oncue",
    "node_modules",
    "target",
    "archive",
    "vendor",
    ".venv",
];
/// Heads a slimmed copy, so that importing it takes no note away.
const SLIMMED: &str =
    "<!-- The rest of this file was imported into oncue, and arrives when it applies. -->";

/// `- [Title](file.md) — hook`, as in a SPINE.md or Claude Code's MEMORY.md.
static INDEX_LINE: LazyLock<Regex> = LazyLock::new(|| {
    tags::pattern(
        r"(?m)^\s*(?:[-*+]|\d+\.)[^\S\n]+\[[^\]\n]*\]\(([^)\s:]+\.(?i:md))\)[ —–:-]*(.*)$",
    )
});
static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| tags::pattern(r"(?m)^(?:[-*] +|See )?@(\S+\.md)\b.*$"));
static OUR_RULE: LazyLock<Regex> = LazyLock::new(|| {
    tags::pattern(r"(?s)<!-- (?:oncue|cmr-memory):start -->.*?<!-- (?:oncue|cmr-memory):end -->")
});

/// One file's notes.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub project: Option<PathBuf>,
    /// The user chose its project.
    is_scoped: bool,
    parts: Vec<Part>,
}

#[derive(Default)]
pub struct Found {
    pub sources: Vec<Source>,
    pub errors: Vec<anyhow::Error>,
    /// Links to files that are not there, and doubtful frontmatter.
    pub warnings: Vec<String>,
}

/// What a file is given by whatever led to it.
#[derive(Clone, Default)]
struct LinkContext {
    is_named: bool,
    hook: String,
    loader: Option<Loaded>,
    depth: usize,
}

/// Whether it is for `find`, and not JSONL.
pub fn is_source(path: &Path) -> bool {
    path.is_dir()
        || [".md", ".mdc", ".markdown", "rules"]
            .iter()
            .any(|ending| lower_case_name(path).ends_with(ending))
}

/// Reads a file and those that it links to, or all the files under a folder that some agent would read.
/// `scope` overrides their projects.
pub fn find(path: &Path, scope: Option<Option<PathBuf>>) -> Result<Found> {
    ensure!(
        path.exists(),
        "cannot read {}: there is no such file or folder",
        path.display()
    );
    let path = located(path)?;
    let walk = walkdir::WalkDir::new(&path)
        .follow_links(true)
        .max_depth(DEEPEST_FOLDER)
        .sort_by_file_name()
        .into_iter();
    let walk = walk.filter_entry(|entry| {
        entry.depth() == 0 || !SKIPPED_FOLDERS.contains(&&*entry.file_name().to_string_lossy())
    });
    let files = walk
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|file| file.is_file() && is_source(file));
    // Indexes come first, since they have the hooks of the files that they list.
    let is_index = |file: &Path| {
        ["spine.md", "memory.md", "claude.md"].contains(&lower_case_name(file).as_str())
    };
    let mut waiting: BTreeMap<(bool, PathBuf), LinkContext> = files
        .map(|file| {
            (
                (!is_index(&file), file.clone()),
                LinkContext {
                    is_named: file == path,
                    ..LinkContext::default()
                },
            )
        })
        .collect();
    let (mut found, mut done) = (Found::default(), HashSet::new());
    while let Some(((_, file), lead)) = waiting.pop_first() {
        let target = file.canonicalize()?;
        if !done.contains(&target) {
            match read(&file, &lead, &scope, &mut found) {
                // No agent would read it, unless some later file includes it.
                Ok(None) => continue,
                Ok(Some(links)) => {
                    waiting.extend(links.into_iter().map(|(file, lead)| ((true, file), lead)))
                }
                Err(error) => found
                    .errors
                    .push(error.context(format!("{}, line 1", file.display()))),
            }
            done.insert(target);
        }
    }
    let is_empty = found.sources.is_empty() && found.errors.is_empty();
    ensure!(
        !is_empty,
        "{} has no memory or rule file that oncue knows; name a Markdown file to import it anyway",
        path.display()
    );
    Ok(found)
}

type Links = Vec<(PathBuf, LinkContext)>;

/// Returns the files that it links to, or None if it is no source.
fn read(
    path: &Path,
    lead: &LinkContext,
    scope: &Option<Option<PathBuf>>,
    found: &mut Found,
) -> Result<Option<Links>> {
    let text = files::read_text_up_to(path, MAX_SOURCE_BYTES);
    let fields = text
        .as_ref()
        .ok()
        .and_then(|text| frontmatter::split(text).ok())
        .map(|(fields, ..)| fields);
    let usual = if lead.loader.is_some() {
        Format::Instructions
    } else {
        Format::FlatMemory
    };
    let Some(format) =
        formats::format_of(path, &fields.unwrap_or_default()).or(lead.is_named.then_some(usual))
    else {
        return Ok(None);
    };
    let (text, loader) = (text?, lead.loader.clone().or_else(|| home::loader_of(path)));
    ensure!(
        !text.contains('\0'),
        "it has NUL bytes, so it is not UTF-8 text: save it as that"
    );
    found.warnings.extend(
        frontmatter::doubts(&text)
            .iter()
            .map(|doubt| format!("{}: {doubt}", path.display())),
    );
    let blank = |found: &regex::Captures| "\n".repeat(found[0].matches('\n').count());
    let (mut links, body) = (Vec::new(), OUR_RULE.replace_all(&text, blank));
    let pattern = if format == Format::Instructions {
        &INCLUDE
    } else {
        &INDEX_LINE
    };
    let body = pattern.replace_all(&body, |link: &regex::Captures| {
        let target = located(&path.with_file_name(&link[1])).unwrap_or_default();
        // A link may not lead the import out of the source's own folder.
        let is_followed = matches!(format, Format::Instructions | Format::FlatMemory)
            && lead.depth < 4
            && path
                .parent()
                .is_some_and(|folder| resolve(&target).starts_with(resolve(folder)));
        if !is_followed {
            return link[0].to_owned();
        }
        if target.is_file() {
            let hook = link.get(2).map_or("", |hook| hook.as_str()).to_owned();
            let loader = loader.clone().filter(|_| format == Format::Instructions);
            links.push((
                target,
                LinkContext {
                    is_named: true,
                    hook,
                    loader,
                    depth: lead.depth + 1,
                },
            ));
        } else {
            found.warnings.push(format!(
                "{} lists {}, which is not there",
                path.display(),
                &link[1]
            ));
        }
        blank(link)
    });
    let project = scope.clone().map_or_else(|| home::project_of(path), Ok)?;
    let loaded_lines = if format == Format::FlatMemory {
        home::LOADED_LINES.min(head(&text, home::LOADED_BYTES).lines().count())
    } else {
        usize::MAX
    };
    let mut parts = formats::parts(path, &body, format, &lead.hook)?;
    for part in &mut parts {
        let line = part
            .raw
            .lines()
            .map(str::trim)
            .take(8)
            .max_by_key(|line| line.len())
            .map(|line| head(line, 100).to_owned());
        let is_loaded = part.line + part.raw.lines().count() - 1 <= loaded_lines;
        part.note.metadata.loaded = loader
            .clone()
            .zip(line)
            .filter(|_| is_loaded)
            .map(|(loader, line)| Loaded { line, ..loader });
        part.note.metadata.source = Some(path.to_owned());
    }
    found.sources.push(Source {
        path: path.to_owned(),
        text,
        project,
        is_scoped: scope.is_some(),
        parts,
    });
    Ok(Some(links))
}

impl Source {
    pub fn is_slimmed(&self) -> bool {
        self.text.starts_with(SLIMMED)
    }

    /// How many of its notes an agent reads by itself, and which agent.
    pub fn loaded(&self) -> Option<(usize, &str)> {
        let mut loaded = self
            .parts
            .iter()
            .filter(|part| !part.note.metadata.is_correction())
            .filter_map(|part| part.note.metadata.loaded.as_ref());
        loaded
            .next()
            .map(|first| (1 + loaded.count(), first.by.as_str()))
    }

    /// The file with only what no condition would bring: its links, our rule, and the parts with no subject, such as an overview.
    pub fn slimmed(&self) -> String {
        let replaced: HashSet<usize> = self
            .parts
            .iter()
            .flat_map(|part| part.corrects.iter().copied())
            .collect();
        let is_general = |part: &Part| {
            let heading = part
                .headings
                .last()
                .map_or_else(String::new, |heading| heading.to_lowercase());
            let is_opening = part.headings.len() <= 1
                && part.line <= 5
                && part.note.metadata.derived
                && !part.raw.starts_with(['-', '*']);
            is_opening
                || ["overview", "preferences", "about"]
                    .iter()
                    .any(|word| heading.contains(word))
        };
        let (mut text, mut last_heading) = (format!("{SLIMMED}\n"), None);
        for (_, part) in self.parts.iter().enumerate().filter(|(place, part)| {
            is_general(part) && part.note.metadata.off.is_none() && !replaced.contains(place)
        }) {
            if let Some(heading) = part
                .headings
                .last()
                .filter(|&heading| last_heading.replace(heading) != Some(heading))
            {
                text += &format!("\n{} {heading}\n", "#".repeat(part.headings.len()));
            }
            text += &format!("{}\n", part.raw);
        }
        for kept in [&INDEX_LINE, &INCLUDE, &OUR_RULE]
            .into_iter()
            .flat_map(|pattern| pattern.find_iter(&self.text))
        {
            text += &format!("\n{}\n", kept.as_str().trim());
        }
        text
    }
}
