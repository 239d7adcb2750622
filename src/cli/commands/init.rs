//! `oncue init`, and `oncue uninstall`, which undoes it.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::ProgressBar;
use oncue_agents::Agent;
use oncue_agents::install::{AgentConfigFiles, FileChange, Goal, Launch};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_daemon::Client;
use oncue_import::cmr;
use oncue_inference::models::{Model, Models, Source};
use oncue_operations::bundle::Bundle;
use oncue_operations::setup::{self, Binary, ModelNeed, OnPath};

use super::cmr::ProviderFlags;
use super::{first_notes, import, models};
use crate::output;

#[derive(clap::Args)]
pub struct Init {
    /// Set up these agents, instead of all that are found
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    agent: Vec<Agent>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do without the large judge, which a machine with 12 GB of memory otherwise gets
    #[arg(long)]
    small: bool,
    /// Import cmr-memory's notes, and remove its hooks and rule after a backup
    #[arg(long)]
    replace_cmr: bool,
    /// From a bundle, install the binary here instead of in ~/.local/bin
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
    #[command(flatten)]
    provider: ProviderFlags,
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Only from these agents
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    agent: Vec<Agent>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let source = models::default_source(environment)?;
        self.provider.dismiss()?;

        let mut binary = Binary::locate(self.bin_dir.as_deref())?;
        if self.small
            && let Some(bundle) = &mut binary.bundle
        {
            bundle.models = Model::REQUIRED.to_vec();
        }
        match &binary.bundle {
            Some(bundle) => self.install_bundle(bundle, &binary, environment)?,
            None => self.get_models(&source, environment)?,
        }

        let mut errors = Vec::new();
        if self.replace_cmr {
            errors.extend(self.import_cmr(environment)?);
        }

        let agents = setup::agents_to_set_up(&self.agent)?;
        let launch = Launch::new(&binary.path, &environment.paths)?;
        for files in &agents {
            if let Err(error) = self.set_up_agent(files, &launch, &environment.paths) {
                errors.push(error.context(format!("{} was not set up", files.agent.title())));
            }
        }

        if agents.is_empty() {
            say!(
                "No agent was found ({}). Install one and run this again, or name it with --agent.",
                setup::known_agents()
            );
        } else if errors.is_empty() {
            first_notes::conclude(environment, self.dry_run)?;
        }
        output::fail_with(errors)
    }

    fn install_bundle(
        &self,
        bundle: &Bundle,
        binary: &Binary,
        environment: &Environment,
    ) -> Result<()> {
        let models = environment.paths.models.display();
        let destinations = format!("{}, and the models in {models}", binary.path.display());
        if self.dry_run {
            say!("The bundle is OK. Would install {destinations}");
            return Ok(());
        }

        setup::install_bundle(bundle, &binary.path, environment)?;
        say!("Installed {destinations}. The bundle is no longer needed.");

        let folder = binary.path.parent().unwrap_or(&binary.path).display();
        match binary.on_path() {
            OnPath::ThisBinary => {}
            OnPath::Another(other) => {
                let warning = format!(
                    "{} comes first on your PATH: remove it, or put {folder} before it",
                    other.display()
                );
                output::complain("warning", &warning);
            }
            OnPath::Nothing => say!("Add {folder} to your PATH to run `oncue` by name."),
        }
        Ok(())
    }

    fn get_models(&self, source: &Source, environment: &Environment) -> Result<()> {
        let folder = &environment.paths.models;
        let wanted = if self.small {
            Model::REQUIRED.to_vec()
        } else {
            setup::default_models(environment, matches!(source, Source::Hub))
        };
        for model in wanted {
            match ModelNeed::of(model, environment) {
                ModelNeed::Nothing => {}
                ModelNeed::Unavailable => {
                    let warning = format!(
                        "the {model} is missing, and conditions need it: \
                         run `oncue models pull --from DIR`, or install from a bundle"
                    );
                    output::complain("warning", &warning);
                }
                ModelNeed::Pull => self.pull(model, source, &Models::at(folder.clone()))?,
            }
        }
        Ok(())
    }

    /// Says the size first. Only a required model's failure stops the set-up.
    fn pull(&self, model: Model, source: &Source, models: &Models) -> Result<()> {
        let mut what = format!("the {model} in {}", models.root().display());
        if !models.has_base(model) {
            what += &format!(": {} MB to download", model.download_megabytes());
        }
        if !model.is_required() {
            what += " (`oncue init --small` does without it)";
        }
        if self.dry_run {
            say!("Would set up {what}");
            return Ok(());
        }

        say!("Setting up {what}");
        match models.repair(model, source, &ProgressBar::no_length()) {
            Err(error) if !model.is_required() => {
                let warning = format!(
                    "{error:#}. The small judge will decide alone; \
                     `oncue models pull --large` tries again"
                );
                output::complain("warning", &warning);
                Ok(())
            }
            result => result,
        }
    }

    /// Returns the errors of the notes that could not be read.
    fn import_cmr(&self, environment: &Environment) -> Result<Vec<anyhow::Error>> {
        let folder = env::home_dir().unwrap_or_default().join(".claude-memory");
        match cmr::chunks_at(&folder) {
            None => say!("cmr-memory has no notes in {}", folder.display()),
            Some(_) if self.dry_run => say!("Would import the notes in {}", folder.display()),
            Some(_) => return import::Import::of(folder).import(environment),
        }
        Ok(Vec::new())
    }

    fn set_up_agent(&self, files: &AgentConfigFiles, launch: &Launch, paths: &Paths) -> Result<()> {
        let agent = files.agent;
        let goal = if self.replace_cmr {
            Goal::ReplaceCmr(launch)
        } else {
            Goal::Install(launch)
        };
        let changes = files.plan(goal)?;

        if changes.is_empty() {
            say!("{}: already set up", agent.title());
        } else if self.dry_run {
            show_changes(agent, &changes)?;
        } else {
            apply_changes(agent, &changes, paths)?;
            if let Some(advice) = agent.advice().after_init {
                say!("{advice}");
            }
        }

        if let Some(found) = files.hooks_switched_off()? {
            output::complain("warning", &format!("{found}: remove that setting"));
        }
        Ok(())
    }
}

impl Uninstall {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let mut errors = Vec::new();
        for files in setup::named_or_all(&self.agent)? {
            if let Err(error) = self.remove_from_agent(&files, paths) {
                errors.push(error);
            }
        }

        if errors.is_empty() && !self.dry_run {
            Client::new(environment).stop()?;
            say!(
                "Uninstall complete. Your notes stay in {}.",
                paths.notes().display()
            );
            say!(
                "To remove the program too, delete {} and {}.",
                env::current_exe()?.display(),
                paths.models.display()
            );
        }
        output::fail_with(errors)
    }

    fn remove_from_agent(&self, files: &AgentConfigFiles, paths: &Paths) -> Result<()> {
        if let Some(package) = files.installed_package() {
            let title = files.agent.title();
            say!(
                "{title}: the {} stays until you run `{}`",
                package.kind,
                package.removal
            );
        }

        let changes = files.plan(Goal::Uninstall)?;
        if self.dry_run {
            show_changes(files.agent, &changes)
        } else {
            apply_changes(files.agent, &changes, paths)
        }
    }
}

fn show_changes(agent: Agent, changes: &[FileChange]) -> Result<()> {
    for change in changes {
        let path = change.path.display();
        say!("{}: would change {path}\n{}", agent.title(), change.diff());
    }
    Ok(())
}

fn apply_changes(agent: Agent, changes: &[FileChange], paths: &Paths) -> Result<()> {
    for change in changes {
        if let Some(backup) = change.apply(paths)? {
            say!("{}: kept a backup in {}", agent.title(), backup.display());
        }
        say!("{}: changed {}", agent.title(), change.path.display());
    }
    Ok(())
}
