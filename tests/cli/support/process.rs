//! Running a command, and checking how it ended.

use std::io::Write;
use std::process::{Child, Command, Output};

use serde_json::{Value, json};

use super::{assert_contains, text_of};

/// A command's arguments: either a line that is split as a shell would, or the words themselves.
pub trait Arguments {
    fn words(self) -> Vec<String>;
}

pub trait Run {
    /// Returns what the command printed.
    fn succeeds(&mut self) -> String;
    fn fails(&mut self, cause: &str);
    /// Starts the command, and gives it all of its input.
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Child;
    /// Returns what the command printed for this input. It must succeed.
    fn pipe(&mut self, input: impl AsRef<[u8]>) -> String;
    /// Runs the command as a hook, and returns the ids of the notes that it gives.
    fn hints(&mut self, event: &Value) -> Vec<String>;
}

impl Arguments for &str {
    fn words(self) -> Vec<String> {
        shlex::split(self).unwrap()
    }
}

impl Arguments for String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<const N: usize> Arguments for &[&str; N] {
    fn words(self) -> Vec<String> {
        self.map(str::to_owned).into()
    }
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        succeeded(self.output().unwrap())
    }

    #[track_caller]
    fn fails(&mut self, cause: &str) {
        failed(self.output().unwrap(), cause);
    }

    fn feed(&mut self, input: impl AsRef<[u8]>) -> Child {
        let mut child = self.spawn().unwrap();
        // A hook that gives up early need not read its input.
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        child
    }

    #[track_caller]
    fn pipe(&mut self, input: impl AsRef<[u8]>) -> String {
        finished(self.feed(input))
    }

    #[track_caller]
    fn hints(&mut self, event: &Value) -> Vec<String> {
        hints_of(self.feed(event.to_string()), event)
    }
}

/// Waits for a hook, which must succeed and print nothing but the one reply that the agent takes.
#[track_caller]
pub fn hints_of(hook: Child, event: &Value) -> Vec<String> {
    let output = hook.wait_with_output().unwrap();
    assert_eq!(stderr_of(&output), "");
    let printed = succeeded(output);
    if printed.is_empty() {
        return Vec::new();
    }

    let mut reply: Value = serde_json::from_str(&printed).unwrap();
    reply.as_object_mut().unwrap().remove("systemMessage");
    if reply == json!({}) {
        return Vec::new();
    }
    let context = text_of(&reply["hookSpecificOutput"]["additionalContext"]);
    let fields = json!({ "hookEventName": event["hook_event_name"], "additionalContext": context });
    assert_eq!(reply, json!({ "hookSpecificOutput": fields }));

    context.lines().filter_map(hinted_id).collect()
}

fn hinted_id(line: &str) -> Option<String> {
    let (id, _) = line.strip_prefix("- [")?.split_once(',')?;
    Some(id.to_owned())
}

/// Waits for a command that must succeed, and returns what it printed.
#[track_caller]
pub fn finished(child: Child) -> String {
    succeeded(child.wait_with_output().unwrap())
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        stderr_of(&output)
    );
    stdout_of(&output)
}

#[track_caller]
pub fn failed(output: Output, cause: &str) {
    let stderr = stderr_of(&output);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert_contains(stderr, cause);
}

pub fn stdout_of(output: &Output) -> String {
    String::from_utf8(output.stdout.clone()).unwrap()
}

pub fn stderr_of(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A pipe whose reader has gone.
pub fn closed_pipe() -> std::io::PipeWriter {
    let (_reader, writer) = std::io::pipe().unwrap();
    writer
}
