//! `oncue status`

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::text::counted;
use oncue_operations::health::DaemonState;
use oncue_operations::status;

use crate::output;

#[derive(clap::Args)]
pub struct Status {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let status = status::Status::gather(environment)?;
        if self.json {
            return output::json(&status);
        }

        let notes_folder = environment.paths.notes();
        say!("Notes:    {} in {}", status.notes, notes_folder.display());
        say!("Models:   {}", status.models.display());
        let large_judge = if status.large_judge {
            ", with the large judge"
        } else {
            ""
        };
        say!(
            "Routing:  {}{large_judge}{}",
            status.routing,
            since(&status.routing_reason)
        );
        if let Some(device) = status.device {
            say!("Device:   {device}{}", since(&status.device_reason));
        }
        say!("Daemon:   {}", describe_daemon(&status));

        for source in &status.changed_sources {
            let source = source.display();
            say!("Changed:  {source} since its import; `oncue import` takes the changes");
        }
        for clone in &status.clones {
            say!("Project:  the notes of {} apply here too", clone.display());
        }
        for project in &status.gone_projects {
            say!("Gone:     {project}");
        }
        for folder in &status.team_folders {
            say!(
                "Team:     the notes of {} are for every project",
                folder.display()
            );
        }
        if status.removed_team_notes > 0 {
            let notes = counted(status.removed_team_notes, "note");
            say!("Team:     {notes} that you trusted went missing here; see `oncue trust`");
        }
        if status.untrusted > 0 {
            let notes = counted(status.untrusted, "new or changed note");
            say!("Team:     {notes} waiting for `oncue trust`");
        }
        if let Some(error) = &status.last_hook_error {
            say!("A hook last gave up at {}", error.replacen(' ', ": ", 1));
        }
        for problem in &status.problems {
            say!("Problem:  {problem}");
        }
        Ok(())
    }
}

fn since(reason: &Option<String>) -> String {
    match reason {
        Some(reason) => format!(", since {reason}"),
        None => String::new(),
    }
}

fn describe_daemon(status: &status::Status) -> String {
    let state = status.daemon;
    match &status.process {
        Some(process) => format!(
            "{state}, pid {}, {} indexed and {} to go, kernel {}, {} threads",
            process.pid, process.indexed, process.backlog, process.kernel, process.threads
        ),
        None if state == DaemonState::Stopped => format!("{state}; the next hook starts it"),
        None => state.to_string(),
    }
}
