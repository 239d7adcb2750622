//! The checks of each agent: its hooks, its MCP server, and what its hooks have done lately.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use oncue_agents::Agent;
use oncue_agents::install::{AgentConfigFiles, InstalledHook, InstalledPackage};
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_conversation::activity::{SkipReason, Summary};

use super::{Report, probe};

const RUN_INIT: &str = "run `oncue init`";
const SLOW_REMEDY: &str = "raise `deadline_ms`, or set `judge` to false, with `oncue config set`";
const LATE_GUARD_REMEDY: &str = "give them longer with `oncue config set deadline_ms N`";
const BUDGET_REMEDY: &str = "raise it with `oncue config set budget N`";
/// The models are too slow if more than one hook in this many is late.
const HOOKS_PER_LATE_HOOK: usize = 10;

pub fn check_all(paths: &Paths, report: &mut Report) -> Result<()> {
    let mut any_has_hooks = false;
    for agent in Agent::ALL {
        let has_hooks = check_settings(&AgentConfigFiles::of(agent)?, paths, report);
        any_has_hooks |= has_hooks;

        let summary = Summary::of(paths, &agent.id());
        if has_hooks || summary.hooks > 0 {
            check_activity(agent, &summary, report);
            report.activity.insert(agent.name(), summary);
        }
    }

    if !any_has_hooks {
        report.fail("agents", "no agent has oncue's hooks", RUN_INIT);
    }
    Ok(())
}

/// Returns whether the agent has any of oncue's hooks.
fn check_settings(files: &AgentConfigFiles, paths: &Paths, report: &mut Report) -> bool {
    let title = files.agent.title();
    let hooks = match files.installed_hooks() {
        Ok(hooks) => hooks,
        Err(error) => {
            report.record(title, Err(error), "fix that file, and run `oncue init`");
            return false;
        }
    };

    let package = files.installed_package();
    if hooks.is_empty() && package.is_none() {
        if files.is_found() {
            report.note(
                title,
                "it is installed, and has no oncue hooks",
                Some(RUN_INIT),
            );
        }
        return false;
    }

    let name = format!("{title} hooks");
    if let Ok(Some(found)) = files.hooks_switched_off() {
        report.fail(&name, &found, "remove that setting");
    }
    if let Some(package) = package {
        check_package(files, &package, paths, report);
    }

    if !hooks.is_empty() {
        let outcome = check_hooks(files, &files.hooks, &hooks, paths);
        report.record(&name, outcome, RUN_INIT);
        if let Some(servers) = &files.servers {
            let name = format!("{title} MCP server");
            report.record(&name, check_server(files, servers), RUN_INIT);
        }
    }
    true
}

/// A package's MCP server is the same program as its hooks, and so needs no check of its own.
fn check_package(
    files: &AgentConfigFiles,
    package: &InstalledPackage,
    paths: &Paths,
    report: &mut Report,
) {
    let kind = package.kind;
    let name = format!("{} {kind}", files.agent.title());
    if let Some(obstacle) = &package.obstacle {
        return report.fail(&name, &obstacle.cause, obstacle.remedy);
    }

    let outcome = files
        .hooks_of_package(package)
        .and_then(|hooks| check_hooks(files, &package.hooks_file, &hooks, paths));
    let remedy = format!("put oncue on the PATH, and update the {kind}");
    report.record(&name, outcome, &remedy);
}

fn check_hooks(
    files: &AgentConfigFiles,
    file: &Path,
    hooks: &[InstalledHook],
    paths: &Paths,
) -> Result<String> {
    files.check_plugin()?;
    for hook in hooks {
        probe::try_hook(files.agent, hook, paths)
            .with_context(|| format!("the {} hook, `{}`", hook.event, hook.command))?;
    }

    let missing = files.events_without_hook(hooks);
    ensure!(
        missing.is_empty(),
        "{} has none for {}",
        file.display(),
        missing.join(", ")
    );
    Ok(format!("all {} answered an event", hooks.len()))
}

fn check_server(files: &AgentConfigFiles, servers: &Path) -> Result<String> {
    let program = files
        .installed_server()?
        .with_context(|| format!("it is not in {}", servers.display()))?;

    ensure!(
        which::which(&program).is_ok(),
        "its program {program} is gone or cannot be run"
    );
    Ok(program)
}

fn check_activity(agent: Agent, summary: &Summary, report: &mut Report) {
    let name = format!("{} activity", agent.title());
    let Some(found) = describe_activity(summary) else {
        let remedy = agent.advice().if_never_seen;
        report.note(&name, "no hook has been seen yet", Some(remedy));
        return;
    };

    if summary.late * HOOKS_PER_LATE_HOOK > summary.hooks {
        report.note(&name, &found, Some(SLOW_REMEDY));
    } else {
        report.pass(&name, &found);
    }

    if summary.late_guards > 0 {
        let calls = counted(summary.late_guards, "call");
        let found = format!("{calls} went on before the judged guards had a verdict");
        report.note(&name, &found, Some(LATE_GUARD_REMEDY));
    }

    for (reason, count) in &summary.skipped {
        let found = format!("{count} skipped: {}", String::from(reason.clone()));
        let remedy = (*reason == SkipReason::OverBudget).then_some(BUDGET_REMEDY);
        report.note(&name, &found, remedy);
    }
}

/// Returns `None` if no hook has run.
fn describe_activity(summary: &Summary) -> Option<String> {
    let since = summary.since?;
    let last_seen = summary.last_seen?;
    let last_hint = summary
        .last_hint
        .map_or_else(|| "never".to_owned(), |time| time.to_string());

    let hooks = counted(summary.hooks, "hook");
    let hints = counted(summary.hints, "hint");
    let late = summary.late;
    let skipped: usize = summary.skipped.values().sum();
    Some(format!(
        "last seen {last_seen}, last hint {last_hint}; \
         since {since}: {hooks}, {hints}, {late} late, {skipped} skipped"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::State;

    #[test]
    fn an_agent_whose_hooks_never_ran_gets_its_own_advice() {
        for agent in Agent::ALL {
            let mut report = Report::default();
            check_activity(agent, &Summary::default(), &mut report);
            assert_eq!(
                report.checks[0].remedy.as_deref(),
                Some(agent.advice().if_never_seen)
            );
        }
    }

    #[test]
    fn more_than_a_tenth_of_late_hooks_is_pointed_out() {
        for (late, expected) in [(2, State::Ok), (3, State::Note)] {
            let summary = Summary {
                since: Some(Default::default()),
                last_seen: Some(Default::default()),
                hooks: 20,
                late,
                ..Summary::default()
            };
            let mut report = Report::default();
            check_activity(Agent::default(), &summary, &mut report);
            assert_eq!(report.checks[0].state, expected);
        }
    }
}
