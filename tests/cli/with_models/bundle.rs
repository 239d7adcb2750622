//! Carrying oncue and its models to a machine with no network.

use std::process::Command;

use serde_json::Value;

use super::*;
use crate::support::*;

/// Packs a bundle with the real models, and unpacks it in the other home's folder `stick`.
fn carry(to: &Home, flags: &[&str]) {
    let from = home_with_models();
    from.command("bundle b.tar").args(flags).succeeds();

    fs::create_dir(to.at("stick")).unwrap();
    to.command_of("tar", "-C stick -xf")
        .arg(from.at("b.tar"))
        .succeeds();
}

fn init_from_stick(home: &Home) -> Command {
    home.command_of(home.at("stick/oncue"), "init --offline --agent claude")
}

/// The steps share one bundle, since packing one takes long.
#[test]
fn a_bundle_is_checked_whole_installs_over_a_running_daemon_and_is_then_not_needed() {
    let home = Home::new();
    carry(&home, &[]);
    assert_damage_is_named_and_nothing_installed(&home);

    init_from_stick(&home).succeeds();
    let installed = |line: &str| {
        home.command_of(home.at(".local/bin/oncue"), line)
            .succeeds()
    };
    installed("write 'Sign it' --when 'about to commit' --id commit");
    installed("daemon start --wait");

    init_from_stick(&home).succeeds();
    assert_eq!(home.pid(), None);

    fs::remove_dir_all(home.at("stick")).unwrap();
    let settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    let hook = text_of(&settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]);
    assert_eq!(
        home.shell(hook).hints(&prompt("s", "commit these changes")),
        ["commit"]
    );
    assert_contains(installed("doctor"), "judge: OK");
}

fn assert_damage_is_named_and_nothing_installed(home: &Home) {
    let bundle = home.at("stick/oncue-bundle");
    let models = fs::read_dir(bundle.join("models/prepared")).unwrap();
    let judge = models.map(|entry| entry.unwrap().path()).max().unwrap();
    let mut files = vec![judge.join("tokenizer.json")];
    files.extend(["bin/oncue", "NOTICE", "CRATES", "SHA256SUMS"].map(|name| bundle.join(name)));

    let aside = home.at("stick/aside");
    for path in files {
        let name = path
            .strip_prefix(home.at("stick"))
            .unwrap()
            .to_str()
            .unwrap();
        fs::rename(&path, &aside).unwrap();
        init_from_stick(home).fails(name);

        let whole = fs::read(&aside).unwrap();
        fs::write(&path, &whole[..100]).unwrap();
        init_from_stick(home).fails(name);
        fs::rename(&aside, &path).unwrap();
    }
    assert_eq!(fs::read_dir(&home.root).unwrap().count(), 1);
}

#[test]
fn a_bundle_for_another_platform_says_so() {
    let home = Home::new();
    let intel_mac = vec![0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1];
    let arm_linux = [b"\x7fELF".as_slice(), &[0; 14], &[0xb7, 0]].concat();
    let header = if cfg!(target_os = "macos") {
        arm_linux
    } else {
        intel_mac
    };

    carry(&home, &["--binary", &home.file("other", header)]);
    init_from_stick(&home).fails("for another platform");
}

#[test]
fn only_a_program_is_packed_as_the_binary() {
    let home = home_with_models();
    home.file("script", "#!/bin/sh");
    home.fails("bundle --binary script", "is not a program");
}
