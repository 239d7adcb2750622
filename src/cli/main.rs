//! The `oncue` program.

mod arguments;
mod commands;
mod hook;
mod mcp;
mod output;

fn main() -> std::process::ExitCode {
    commands::run()
}
