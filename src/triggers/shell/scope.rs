//! The state of one shell: its folder, its variables and its arguments.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use crate::path::{checkout_of, joined};

/// Each subshell copies the variables and the pushed folders, so only so many of each are kept.
const MOST_VARIABLES: usize = 64;

/// What a subshell gets a copy of.
#[derive(Clone)]
pub struct Scope {
    pub folder: Rc<Path>,
    previous_folder: Rc<Path>,
    pushed_folders: Vec<Rc<Path>>,
    variables: Rc<HashMap<String, Rc<str>>>,
    /// The arguments of a function or a script, if they are known.
    pub arguments: Option<Rc<[String]>>,
}

impl Scope {
    pub fn at(folder: Rc<Path>) -> Self {
        Self {
            previous_folder: folder.clone(),
            folder,
            pushed_folders: Vec::new(),
            variables: Rc::default(),
            arguments: None,
        }
    }

    /// The arguments of `$@` are parted by NUL, which no argument can hold.
    pub fn value_of(&self, name: &str) -> Option<String> {
        if let Some(value) = self.variables.get(name) {
            return Some(value.to_string());
        }
        match name {
            "HOME" => Some("~".to_owned()),
            "PWD" => Some(self.folder.display().to_string()),
            "OLDPWD" => Some(self.previous_folder.display().to_string()),
            "CLAUDE_PROJECT_DIR" => Some(checkout_of(&self.folder).display().to_string()),
            "@" => Some(self.arguments.as_ref()?.join("\0")),
            "*" => Some(self.arguments.as_ref()?.join(" ")),
            _ => {
                let index = name.parse::<usize>().ok()?.checked_sub(1)?;
                self.arguments.as_ref()?.get(index).cloned()
            }
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        if self.variables.len() < MOST_VARIABLES || self.variables.contains_key(name) {
            Rc::make_mut(&mut self.variables).insert(name.to_owned(), value.into());
        }
    }

    pub fn assign(&mut self, assignments: &[String]) {
        for (name, value) in assignments.iter().filter_map(|word| word.split_once('=')) {
            self.set(name, value);
        }
    }

    pub fn apply_builtin(&mut self, program: &str, arguments: &[String]) {
        let is_operand = |word: &&str| *word == "-" || !word.starts_with('-');
        let operand = arguments.iter().map(String::as_str).find(is_operand);
        match program {
            "export" | "local" | "declare" | "readonly" | "typeset" => self.assign(arguments),
            "cd" | "set-location" => self.change_folder(operand.unwrap_or("~")),
            "pushd" if self.pushed_folders.len() < MOST_VARIABLES => {
                self.pushed_folders.push(self.folder.clone());
                self.change_folder(operand.unwrap_or("."));
            }
            "popd" => {
                if let Some(folder) = self.pushed_folders.pop() {
                    self.folder = folder;
                }
            }
            _ => {}
        }
    }

    fn change_folder(&mut self, name: &str) {
        let target = match name {
            "-" => self.previous_folder.clone(),
            _ => joined(name, &self.folder).into(),
        };
        self.previous_folder = std::mem::replace(&mut self.folder, target);
    }
}
