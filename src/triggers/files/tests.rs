use oncue_conversation::action::Action;
use oncue_notes::note::Triggers;

use super::*;
use crate::TriggerInput;
use crate::testing::{SHOP, check_scripts};

fn on_paths(glob: &str) -> Triggers {
    Triggers {
        paths: vec![glob.to_owned()],
        ..Triggers::default()
    }
}

#[track_caller]
fn check(glob: &str, hits: &[&str], misses: &[&str]) {
    check_scripts(&on_paths(glob), SHOP.as_ref(), hits, misses);
}

/// Makes a folder with these empty files. Returns it, and its resolved path.
fn folder_with(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let top = resolve(folder.path());
    for file in files.iter().map(|file| top.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    (folder, top)
}

#[test]
fn every_redirection_touches_its_file() {
    let hits = [
        "echo A=1 >> .env",
        "echo \"A=1\">>.env",
        "make 2>.env",
        "make &>.env",
        "make &>>.env",
        "make >&.env",
        "wc <.env",
        "make >|.env",
        "exec 3<>.env",
        ">.env",
        ": > '.env'",
        "x=$(<.env)",
        "make 2>&1 1>.env",
        "{ a; b; } >.env",
        "(a) >.env",
        "while read a; do :; done <.env",
        "cat <<E >.env\nA=1\nE",
        "cat >.env <<E\nA=1\nE",
        "a && b >.env",
        "sh -c 'a >.env'",
        "f=.env; echo a >\"$f\"",
        "echo a >\"$PWD/.env\"",
        "oncue export >.env",
        "echo 'a >.env",
        "f() { a; } >.env",
        "[ -f a ] >.env",
    ];
    let misses = [
        "echo '>.env'",
        "echo \"a > .env\"",
        "echo \\>.env",
        "cat <<<.env",
        "cat <<.env\na\n.env",
        "echo .env >> .gitignore",
        "echo >a .env",
        "[[ a > .env ]]",
        "cat <<E\na >.env\nE",
        "ls # >.env",
    ];
    check(".env", &hits, &misses);
}

#[test]
fn operands_are_files_and_patterns_and_values_are_not() {
    let hits = [
        "cat a .env",
        "sudo tee -a .env",
        "source .env",
        ". .env",
        ". ./.env",
        "grep -A 3 KEY .env",
        "grep -e KEY .env",
        "grep -f .env a",
        "rg -g '*.a' KEY .env",
        "sed -i '' s/a/b/ .env",
        "sed -e s/a/b/ .env",
        "awk -F = '{print}' .env",
        "jq --arg a b . .env",
        "head -n 3 .env",
        "perl -pi -e s/a/b/ .env",
        "chmod 600 .env",
        "chmod -w .env",
        "cp a .env",
        "cp /tmp/.env .",
        "dd if=a of=.env",
        "sort -o .env a",
        "curl -o .env a",
        "curl -d @.env a",
        "git add .env",
        "git checkout -- .env",
        "git show HEAD:.env",
        "cat .env*",
        "cat .{env,npmrc}",
        "rm -- .env",
        "find . -name .env -delete",
        "find . -name .env -exec cat {} +",
        "echo .env | xargs rm",
        "for f in a .env; do cat $f; done",
        "truncate -s 0 .env",
        "Get-Content .env",
    ];
    let misses = [
        "grep -A 3 .env .gitignore",
        "grep -rn .env src",
        "grep -e a -e .env b",
        "grep -m1 .env a",
        "grep -r --exclude .env KEY .",
        "rg -t py .env",
        "rg -g '!a' .env",
        "jq .env a.json",
        "jq --arg a b .env a.json",
        "jq -r --indent 2 .env a",
        "awk -v a=1 .env b",
        "sed -n .env a",
        "ls .env",
        "test -f .env",
        "echo .env",
        "cat .env.example",
        "git commit -m .env",
        "tar --exclude .env -cf a.tar b",
        "rsync --exclude .env a b",
        "find . -name .env",
        "sudo echo cat .env",
        "curl -d .env a",
        "git check-ignore .env",
    ];
    check(".env", &hits, &misses);
}

#[test]
fn a_cd_lasts_as_long_as_its_shell() {
    let hits = [
        "cd db && rm a.sql",
        "cd db; cd v1; cd ..; rm a.sql",
        "(cd web && ls) && rm db/a.sql",
        "(cd db && rm a.sql)",
        "{ cd db; }; rm a.sql",
        "cd web; cd -; rm db/a.sql",
        "pushd web >/dev/null; popd; rm db/a.sql",
        "pushd db; rm a.sql",
        "cd -P -- db && rm a.sql",
        "x=$(cd web; pwd); rm db/a.sql",
        "cd web | cat; rm db/a.sql",
        "cd web & rm db/a.sql",
        "sh -c 'cd web'; rm db/a.sql",
        "cd db && sh -c 'rm a.sql'",
        "cd db || exit; rm a.sql",
        "git -C db rm a.sql",
        "env -C db rm a.sql",
        "cd /absent/shop/db && ls >a.sql",
        "cd db 2>/dev/null && rm a.sql",
        "cd web >db/a.sql",
        "d=db; cd $d; rm a.sql",
        "f() { cd web; }; rm db/a.sql",
        "cd \"$(git rev-parse --show-toplevel)\" && rm db/a.sql",
    ];
    let misses = [
        "cd web && rm db/a.sql",
        "(cd db); rm a.sql",
        "cd db; cd ..; rm a.sql",
        "cd /tmp; rm db/a.sql",
    ];
    check("db/*.sql", &hits, &misses);
}

#[test]
fn removing_a_folder_touches_what_is_in_it() {
    let hits = [
        "rm -rf db/migrations",
        "rm -r db/migrations/",
        "rm -rf db",
        "rm -rf db/*",
        "rm -rf *",
        "rm -rf .",
        "cd db && rm -rf mig*",
        "mv db old",
        "git rm -r db",
        "git mv db/migrations a",
        "find db -delete",
        "find db/migrations -name '*.sql' -delete",
        "cp a.sql db/migrations/",
        "rsync -a --delete empty/ db/",
        "rm -rf ../shop",
    ];
    let misses = [
        "rm -rf db/seeds",
        "rm -rf web/db",
        "rm -rf build/*",
        "rm *.log",
        "mv a.sql db",
        "cp -r db old",
        "grep -r a .",
        "ls db/migrations",
        "find . -name '*.pyc' -delete",
        "find . -empty -delete",
    ];
    check("db/migrations/**", &hits, &misses);
}

#[test]
fn the_disk_tells_what_wildcards_and_folders_hold() {
    let (_folder, top) = folder_with(&["config/deep/prod.key", "config/a.txt", "build/a.o"]);
    let hits = ["rm -rf config", "cat config/*/prod.*", "mv c?nfig old"];
    let misses = ["rm -rf build", "cat config/*.txt", "cat build/*"];
    check_scripts(&on_paths("*.key"), &top, &hits, &misses);
}

#[test]
fn a_projects_triggers_follow_the_file_and_not_the_agent() {
    let (_folder, top) = folder_with(&[
        "shop/.git/HEAD",
        "shop/lib/.git/HEAD",
        "blog/.git/HEAD",
        "plain/a",
    ]);
    for (project, glob, cwd, file, expected) in [
        ("shop", "db/*.sql", "", "shop/db/a.sql", true),
        ("shop", "db/*.sql", "blog", "shop/db/a.sql", true),
        ("shop", "db/*.sql", "blog", "blog/db/a.sql", false),
        ("shop", "db/*.sql", "blog", "shop/web/db/a.sql", false),
        ("shop", "lib/*.c", "shop/lib", "shop/lib/a.c", true),
        ("shop", "*.py", "shop", "blog/a.py", false),
        ("plain", "db/*.sql", "plain/web", "plain/db/a.sql", true),
        ("", "db/*.sql", "blog", "shop/db/a.sql", true),
    ] {
        let cwd = top.join(cwd);
        let location = Location::of(&cwd);
        let path = top.join(file).display().to_string();
        let actions = [Action::Read { path }];
        let project = (!project.is_empty()).then(|| top.join(project));

        let input = TriggerInput::new(&location, &cwd, "", &actions);
        let found = input.find(&on_paths(glob), project.as_deref());
        assert_eq!(found.is_some(), expected, "{glob} for {file} from {cwd:?}");
    }
}

#[test]
fn a_projects_command_matches_where_it_runs() {
    let (_folder, top) = folder_with(&["shop/.git/HEAD", "blog/.git/HEAD"]);
    let triggers = Triggers {
        commands: vec!["git push".to_owned()],
        ..Triggers::default()
    };
    let location = Location::of(&top);

    let found = [
        "cd shop && git push",
        "git -C shop push",
        "cd blog && git push",
    ]
    .map(|script| {
        let actions = [Action::Run {
            script: script.to_owned(),
            purpose: String::new(),
        }];
        let input = TriggerInput::new(&location, &top, "", &actions);
        input.find(&triggers, Some(&top.join("shop"))).is_some()
    });
    assert_eq!(found, [true, true, false]);
}
