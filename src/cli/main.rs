//! The `oncue` program: the command line, the hook and the MCP server.

/// Prints a line that may hold users' text. Unlike `println!`, it returns a closed pipe as an
/// error.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::line(&format!($($format)*))? };
}

mod arguments;
mod commands;
mod hook;
mod mcp;
mod output;
mod table;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use commands::Cli;

fn main() -> ExitCode {
    let cli = match Cli::from_arguments() {
        Ok(cli) => cli,
        // A usage error's exit code, 2, would make the agent block the call or erase the prompt.
        Err(error) if error.use_stderr() && commands::is_run_as_hook() => {
            hook::record_usage_error(&error);
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    match cli.run() {
        Err(error) if !is_closed_pipe(&error) => {
            output::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
