//! `oncue import`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::arguments::project_of;
use crate::output;
use oncue_base::environment::Environment;
use oncue_base::files;
use oncue_base::paths::Paths;
use oncue_base::text::{counted, fingerprint};
use oncue_import::Source;
use oncue_import::cmr;
use oncue_import::record::{self, Record};
use oncue_notes::note::{Note, Off};
use oncue_notes::project::located;
use oncue_notes::store::import::parse_jsonl;
use oncue_notes::store::{self, Listing, Store};
use oncue_notes::trigger_cache::TriggerCache;
use oncue_notes::writer::{Imported, Writer};
use oncue_operations::saving;

const COMPARING: Duration = Duration::from_secs(5);

#[derive(clap::Args, Default)]
pub struct Import {
    /// A memory or rule file, a folder of them, cmr-memory's folder, or JSONL as `export` writes it; - is JSONL on stdin
    path: PathBuf,
    /// Show the notes, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Apply them in every project, not only in their source's
    #[arg(long)]
    global: bool,
    /// Apply them in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".", conflicts_with = "global")]
    project: Option<PathBuf>,
    /// Print a JSON object, with the new and changed notes
    #[arg(long)]
    json: bool,
}

/// What an import would do.
#[derive(Default)]
struct Work {
    listing: Listing,
    removed: Vec<Note>,
    unchanged: usize,
    kept: usize,
    records: Vec<Record>,
    sources: Vec<Source>,
}

impl Import {
    pub fn of(path: PathBuf) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    pub fn run(self, environment: &Environment) -> Result<()> {
        output::fail_on(&self.import(environment)?, "record")
    }

    /// Returns the errors of the records that were left out.
    pub fn import(&self, environment: &Environment) -> Result<Vec<anyhow::Error>> {
        let paths = &environment.paths;
        let (
            store,
            Work {
                listing,
                removed,
                unchanged,
                kept,
                records,
                sources,
            },
        ) = (Store::new(paths), self.plan(paths)?);
        let notes = listing.notes.clone();
        let done = if self.dry_run {
            let updated = notes
                .iter()
                .filter(|note| store.existing(&note.id).is_some())
                .count();
            Imported {
                added: notes.len() - updated,
                updated,
                unchanged: 0,
                errors: listing.errors,
            }
        } else {
            // Either order must survive a kill in between. JSONL's record has only the ids that are new, which a second run
            // could not tell. A source's record of notes that were never saved would read as the user's removal of them.
            let mut writer = Writer::lock(paths)?;
            let (before, after) =
                records.split_at(if sources.is_empty() { records.len() } else { 0 });
            before.iter().try_for_each(|record| record.save(paths))?;
            let (unread, done) = (listing.errors.len(), writer.import(listing)?);
            removed
                .iter()
                .filter_map(|note| store.existing(&note.id))
                .try_for_each(|path| writer.forget(&path).map(drop))?;
            // After a failed write the old record stays, so that the next import tries again.
            after
                .iter()
                .filter(|_| done.errors.len() == unread)
                .try_for_each(|record| record.save(paths))?;
            done
        };
        let (added, updated, unchanged) = (done.added, done.updated, unchanged + done.unchanged);
        if self.json {
            output::json(
                &json!({ "added": added, "updated": updated, "unchanged": unchanged, "kept": kept, "removed": removed, "notes": notes }),
            )?;
        } else {
            if self.dry_run && !notes.is_empty() {
                output::notes(&notes, "").and_then(|()| Ok(output::line("")?))?;
            }
            let (verb, count) = (
                if self.dry_run {
                    "Would import"
                } else {
                    "Imported"
                },
                counted(added + updated + unchanged, "note"),
            );
            say!("{verb} {count}: {added} new, {updated} updated, {unchanged} unchanged");
            self.explain(paths, &notes, &sources, [updated, removed.len(), kept])?;
        }
        if !self.dry_run {
            let compiled = TriggerCache::load(paths, None);
            self.compare(environment, notes, &compiled)?;
        }
        Ok(done.errors)
    }

    fn plan(&self, paths: &Paths) -> Result<Work> {
        let scope = self
            .project
            .as_deref()
            .map(project_of)
            .transpose()?
            .map(Some)
            .or(self.global.then_some(None));
        let (store, chunks, mut work) = (
            Store::new(paths),
            cmr::chunks_at(&self.path),
            Work::default(),
        );
        let chunks =
            chunks.filter(|chunks| !chunks.is_empty() || self.path.ends_with(".claude-memory"));
        if chunks.is_none() && oncue_import::is_source(&self.path) {
            let mut found = oncue_import::find(&self.path, scope)?;
            found
                .warnings
                .iter()
                .for_each(|warning| output::complain("warning", warning));
            work.listing.errors = found.errors;
            for source in &mut found.sources {
                let plan = record::plan(paths, source)?;
                work.listing
                    .notes
                    .extend(plan.added.into_iter().chain(plan.updated));
                work.listing.errors.extend(plan.errors);
                work.removed.extend(plan.removed);
                (work.unchanged, work.kept) =
                    (work.unchanged + plan.unchanged, work.kept + plan.kept);
                work.records.push(plan.record);
            }
            work.sources = found.sources;
            return Ok(work);
        }
        let is_stdin = self.path.as_os_str() == "-";
        let path = if is_stdin {
            Path::new("/dev/stdin")
        } else {
            &self.path
        };
        (work.listing, work.unchanged) = match chunks {
            Some(chunks) => cmr::read_new(&chunks, &store),
            None => (
                parse_jsonl(&files::read_text(path)?, &path.display().to_string()),
                0,
            ),
        };
        for note in &mut work.listing.notes {
            ensure!(
                scope.is_none() || note.metadata.team.is_none(),
                "{} is a team's note, and stays with its repository",
                note.id
            );
            note.project = scope.clone().unwrap_or(note.project.take());
        }
        let is_there = |note: &Note| {
            store
                .existing(&note.id)
                .is_some_and(|path| store::read(&path).is_ok_and(|old| old.says_the_same(note)))
        };
        work.unchanged += work
            .listing
            .notes
            .extract_if(.., |note| is_there(note))
            .count();
        if !is_stdin && !work.listing.notes.is_empty() {
            let new = work
                .listing
                .notes
                .iter()
                .filter(|note| store.existing(&note.id).is_none())
                .map(|note| note.id.clone());
            work.records
                .push(Record::of_ids(paths, &located(path)?, new)?);
        }
        Ok(work)
    }

    fn explain(
        &self,
        paths: &Paths,
        notes: &[Note],
        sources: &[Source],
        [updated, removed, kept]: [usize; 3],
    ) -> Result<()> {
        let count = |wanted: fn(&Note) -> bool| notes.iter().filter(|note| wanted(note)).count();
        let remarks = [
            (removed, "gone from the source, and so forgotten"),
            (kept, "left as you edited or removed them"),
            (
                count(|note| note.metadata.derived),
                "with a derived condition, which `oncue edit ID --when` can improve",
            ),
            (
                count(|note| !note.metadata.replaces.is_empty()),
                "linked to what they correct",
            ),
            (
                count(|note| note.metadata.off == Some(Off::Unconfirmed)),
                "off until confirmed in `oncue review`",
            ),
        ];
        for (count, remark) in remarks.into_iter().filter(|(count, _)| *count > 0) {
            say!("  {} {remark}", counted(count, "note"));
        }
        if updated + removed > 0 && !self.dry_run {
            say!("The versions that were replaced are in `oncue list --forgotten`");
        }
        let projects: std::collections::BTreeSet<_> = sources
            .iter()
            .filter_map(|source| source.project.as_ref())
            .collect();
        for project in projects {
            say!(
                "They apply in {}; --global or --project changes that",
                project.display()
            );
        }
        for (source, (count, agent)) in sources
            .iter()
            .filter_map(|source| Some((source, source.loaded()?)))
        {
            say!(
                "{agent} loads {} of {} by itself, and will not be hinted those",
                counted(count, "note"),
                source.path.display()
            );
            if !self.dry_run && !source.is_slimmed() {
                let (from, name) = (
                    source.path.to_string_lossy(),
                    source.path.file_name().unwrap_or_default(),
                );
                let copy = paths
                    .slimmed()
                    .join(format!("{:08x}", fingerprint(&[&from]) >> 32))
                    .join(name);
                files::replace(&copy, source.slimmed().as_bytes())?;
                say!(
                    "  To have them arrive only when they apply, keep a backup and put this slimmed copy in its place:"
                );
                say!(
                    "  cp {} {}",
                    shlex::try_quote(&copy.to_string_lossy())?,
                    shlex::try_quote(&from)?
                );
            }
        }
        Ok(())
    }

    fn compare(
        &self,
        environment: &Environment,
        mut notes: Vec<Note>,
        compiled: &TriggerCache,
    ) -> Result<()> {
        let replaced: std::collections::HashSet<String> = notes
            .iter()
            .flat_map(|note| note.metadata.replaces.clone())
            .collect();
        notes.retain(|note| note.metadata.off.is_none() && !replaced.contains(&note.id));
        let (conflicts, compared) = saving::conflicts(environment, &notes, compiled, COMPARING);
        conflicts
            .iter()
            .for_each(|conflict| output::complain("warning", &saving::describe(conflict)));
        if compared < notes.len() && notes.len() > 1 && !self.json {
            say!(
                "{compared} of {} were checked for duplicates and contradictions; `oncue review` checks all",
                notes.len()
            );
        }
        Ok(())
    }
}
