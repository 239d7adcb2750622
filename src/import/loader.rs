//! Which agents load a file by themselves, and how much of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use oncue_agents::Agent;
use oncue_agents::autoload::NestedFiles;
use oncue_base::files;
use oncue_base::text::head;
use oncue_notes::note::{AlsoLoaded, Loaded};
use oncue_notes::project::{Location, resolve};

use crate::SourceFile;
use crate::format::Format;
use crate::hidden::without_hidden;
use crate::links::{LinkingFile, MAX_LINK_DEPTH};
use crate::origin::{governed_folder, project_of};

/// A note counts as loaded while its file has the start of the longest of its first lines.
const MARKER_CANDIDATE_LINES: usize = 8;
const MAX_MARKER_BYTES: usize = 100;

/// An agent that loads a file by itself.
#[derive(Clone)]
struct Loader {
    agent: Agent,
    /// The folder in which the agent must work to load the file. Without one it always does.
    within: Option<PathBuf>,
    max_bytes: Option<usize>,
}

/// Marks each note that an agent loads, whether from its own file or through an include.
pub fn mark_loaded(sources: &mut [SourceFile]) {
    let mut loaders = HashMap::new();
    for source in sources.iter() {
        loaders.insert(resolve(&source.path), loaders_of(&source.path));
    }
    for _ in 0..MAX_LINK_DEPTH {
        for source in sources.iter() {
            pass_to_included(source, &mut loaders);
        }
    }

    for source in sources {
        mark_notes(source, &loaders[&resolve(&source.path)]);
    }
}

/// Returns the instruction files that may be beside a file, and the agents' settings. They bear on
/// who loads it.
pub fn neighbours(file: &Path) -> impl Iterator<Item = PathBuf> {
    let names = Agent::ALL
        .into_iter()
        .flat_map(|agent| agent.autoload().instruction_files);
    let settings = Agent::ALL
        .into_iter()
        .flat_map(|agent| agent.load_settings_for(file));
    names.map(|name| file.with_file_name(name)).chain(settings)
}

/// An agent loads a file under its own name, or because a neighbour links to it or includes it.
fn loaders_of(file: &Path) -> Vec<Loader> {
    let real_path = resolve(file);
    let by_name = Agent::that_loads(file);

    // Several agents read an AGENTS.md, but none reads the one in another's own folder.
    let owner = Agent::ALL.into_iter().find(|agent| {
        let folder = agent.folder().path().map(|folder| resolve(&folder));
        folder.is_ok_and(|folder| file.parent().map(resolve) == Some(folder))
    });
    let agents = owner.map_or(Agent::ALL.to_vec(), |owner| vec![owner]);

    let mut loaders = Vec::new();
    for agent in agents {
        let is_rule_or_index =
            by_name == Some(agent) && !agent.autoload().is_instruction_file(file);
        let leads_here = |entry: &PathBuf| {
            resolve(entry) == real_path
                || (agent.autoload().follows_includes && includes(entry, &real_path))
        };
        if is_rule_or_index || entry_files(agent, file).iter().any(leads_here) {
            loaders.extend(Loader::new(agent, file));
        }
    }

    loaders.sort_by_key(|loader| Some(loader.agent) != by_name);
    loaders
}

/// Returns the instruction files that the agent reads in the folder of `file`.
fn entry_files(agent: Agent, file: &Path) -> Vec<PathBuf> {
    let autoload = agent.autoload();
    let existing = |name: &str| Some(file.with_file_name(name)).filter(|path| path.is_file());
    if let Some(overriding) = autoload.override_file.and_then(existing) {
        return vec![overriding];
    }

    let names = autoload.instruction_files;
    let loading = agent.loading_of(file);
    let mut own: Vec<PathBuf> = names.iter().filter_map(|name| existing(name)).collect();
    own.extend(
        loading
            .further_files
            .iter()
            .filter_map(|name| existing(name)),
    );
    if own.is_empty() {
        own.extend(
            loading
                .fallback_files
                .iter()
                .find_map(|name| existing(name)),
        );
    }

    let agents_folder = file.with_file_name(agent.folder().name);
    let takes_fallback = own.is_empty()
        && !names.iter().any(|name| agents_folder.join(name).exists())
        && file.parent() == Some(governed_folder(file))
        && project_of(file).is_ok_and(|project| project.is_some());
    if takes_fallback {
        Vec::from_iter(autoload.fallback_file.and_then(existing))
    } else {
        own
    }
}

fn includes(entry: &Path, real_path: &Path) -> bool {
    let file = LinkingFile {
        path: entry,
        format: Format::Instructions,
        depth: 0,
    };
    let text = files::read_text(entry).unwrap_or_default();
    let links = file.unlink(&without_hidden(&text)).links;
    links.iter().any(|link| resolve(&link.target) == real_path)
}

fn pass_to_included(source: &SourceFile, loaders: &mut HashMap<PathBuf, Vec<Loader>>) {
    let mut following = loaders[&resolve(&source.path)].clone();
    following.retain(|loader| loader.agent.autoload().follows_includes);

    for link in source.links.iter().filter(|link| link.context.is_included) {
        let known = loaders.entry(resolve(&link.target)).or_default();
        for loader in &following {
            if known.iter().all(|other| other.agent != loader.agent) {
                known.push(loader.clone());
            }
        }
    }
}

fn mark_notes(source: &mut SourceFile, loaders: &[Loader]) {
    let last_lines: Vec<usize> = loaders
        .iter()
        .map(|loader| loader.last_line(&source.text, source.format))
        .collect();
    let lines: Vec<&str> = source.text.lines().collect();

    for parsed in &mut source.notes {
        let end = parsed.lines.last().copied().unwrap_or(parsed.line);
        let mut readers = loaders
            .iter()
            .zip(&last_lines)
            .filter(|&(_, &last_line)| end <= last_line)
            .map(|(loader, _)| AlsoLoaded {
                by: loader.agent.id(),
                within: loader.within.clone(),
            });

        let in_file = lines.get(parsed.line - 1..end).unwrap_or_default();
        if let Some(first) = readers.next()
            && let Some(marker) = marker_line(&parsed.raw, in_file)
        {
            parsed.note.metadata.loaded = Some(Loaded {
                by: first.by,
                within: first.within,
                line: marker.to_owned(),
                also: readers.collect(),
            });
        }
    }
}

/// A line that had a comment inside it is not in the file as the note has it.
fn marker_line<'a>(raw: &'a str, in_file: &[&str]) -> Option<&'a str> {
    let candidates = raw.lines().map(str::trim).take(MARKER_CANDIDATE_LINES);
    let longest = candidates
        .filter(|line| !line.is_empty() && in_file.iter().any(|whole| whole.contains(line)))
        .max_by_key(|line| line.len())?;
    Some(head(longest, MAX_MARKER_BYTES))
}

impl Loader {
    fn new(agent: Agent, file: &Path) -> Option<Self> {
        let mut within = project_of(file).ok()?;

        let folder = governed_folder(file);
        if within.is_some() && Location::of(folder).top() != folder {
            match agent.autoload().nested_files {
                NestedFiles::OnDemand => {}
                NestedFiles::AtStart => within = Some(folder.to_owned()),
                NestedFiles::Never => return None,
            }
        }
        Some(Self {
            agent,
            within,
            max_bytes: agent.loading_of(file).max_instruction_bytes,
        })
    }

    /// Returns the number of the last line of a file that the agent loads.
    fn last_line(&self, text: &str, format: Format) -> usize {
        let autoload = self.agent.autoload();
        if let Some(index) = &autoload.memory_index
            && format == Format::FlatMemory
        {
            return whole_lines(text, index.max_bytes).min(index.max_lines);
        }
        whole_lines(text, self.max_bytes.unwrap_or(usize::MAX))
    }
}

fn whole_lines(text: &str, max_bytes: usize) -> usize {
    if text.len() <= max_bytes {
        usize::MAX
    } else {
        head(text, max_bytes).matches('\n').count()
    }
}
