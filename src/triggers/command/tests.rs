use oncue_notes::note::Triggers;

use crate::testing::{SHOP, check_scripts};

const FORCE_PUSH: &str = "git push --force";

#[track_caller]
fn check(pattern: &str, hits: &[&str], misses: &[&str]) {
    let triggers = Triggers {
        commands: vec![pattern.to_owned()],
        ..Triggers::default()
    };
    check_scripts(&triggers, SHOP.as_ref(), hits, misses);
}

/// Puts a force push in the place of each `@`.
#[track_caller]
fn check_around(hits: &[&str], misses: &[&str]) {
    let filled = |scripts: &[&str]| -> Vec<String> {
        scripts
            .iter()
            .map(|script| script.replace('@', FORCE_PUSH))
            .collect()
    };
    let hits = filled(hits);
    let misses = filled(misses);
    check(
        FORCE_PUSH,
        &Vec::from_iter(hits.iter().map(String::as_str)),
        &Vec::from_iter(misses.iter().map(String::as_str)),
    );
}

#[test]
fn a_command_is_found_in_any_syntax() {
    let hits = [
        "cd app && make && @",
        "@& wait",
        "sleep 1 & @",
        "@;ls",
        "@|cat",
        "@>log",
        "@ 2>&1 | tail",
        ">log @",
        "(@)",
        "( (@) )",
        "{ @; }",
        "! @",
        "time @",
        "A=1 B='x y' @",
        "a |& @",
        "if true; then @; fi",
        "if a; then b; elif @; then c; fi",
        "while ! @; do sleep 1; done",
        "until @; do :; done",
        "for r in a b; do @ $r; done",
        "for ((i=0;i<2;i++)); do @; done",
        "case $x in a) ls;; *) @;; esac",
        "go() { @; }; go",
        "function go { @; }",
        "ls # it's\n@",
        "ls # a \\\n@",
        "ls # a\\\n@",
        "a | b | c\n@ 2>&1",
        "A=1 B=2\n@",
        "ls\n\\@",
        "ls\r\n@\r\n",
        "echo $((1 << n))\n@\nn",
        "git \\\n  push \\\n  --force",
        "git pu\\\nsh --force",
        "\"git\" 'push' --for\"ce\"",
        "git push >log --force",
        "git $'push' --force",
        "/usr/bin/git push --force",
        "git.exe push --force",
        "git push --{force,tags}",
        "echo 語{語}; @",
    ];
    let misses = [
        "echo @",
        "echo '@'",
        "echo \"a; @\"",
        "echo \"a\n@\n\"",
        "ls # @",
        "# @",
        "echo \\; @",
        "git commit -m 'never `@`'",
        "git commit -m \"not \\$(@)\"",
        "git push; rm --force x",
        "git push\nrm --force x",
        "a | b | git push\nrm --force x 2>f",
        "for x in @; do :; done",
        "oncue write 'Ask first' --guard --command '@'",
        "x='@'",
        "alias p='@'",
        "man @",
    ];
    check_around(&hits, &misses);
}

#[test]
fn substitutions_and_known_values_are_followed() {
    let hits = [
        "out=$(@ 2>&1)",
        "echo \"a $(echo $(@))\"",
        "echo `@`",
        "echo `ls` `@`",
        "echo \"`@`\"",
        "diff <(@) x",
        "tee >(@)",
        "echo ${x:-$(@)}",
        "[[ -n $(@) ]]",
        "[ \"$(@)\" = x ]",
        "export A=$(@)",
        "ls > $(@)",
        "oncue write \"$(@)\"",
        "for x in $(@); do :; done",
        "c='@'; $c",
        "c='@'; eval \"$c\"",
        "f=--force; git push $f",
        "$(which git) push --force",
        "c=(@); \"${c[*]}\" || ${c[*]}",
        "echo '@' | sh",
        "printf '%s\\n' '@' | bash -s",
        "bash <<< '@'",
        "echo --force | xargs git push",
        "for f in -n --force; do git push $f; done",
    ];
    let misses = [
        "echo '$(@)'",
        "echo $(echo @)",
        "c='@'; echo $c",
        "echo '@' | grep push",
        "cat <<< '@'",
    ];
    check_around(&hits, &misses);
    check(
        FORCE_PUSH,
        &["run() { \"$@\"; }; run git push --force"],
        &[],
    );
}

#[test]
fn a_heredoc_is_text_unless_a_shell_reads_it() {
    let hits = [
        "bash <<EOF\nset -e\n@\nEOF",
        "cat <<'E' | sudo sh\n@\nE",
        "ssh host <<E\n@\nE",
        "sh <<-E\n\t@\n\tE",
        "cat <<E\n$(@)\nE",
        "cat <<E\n`@`\nE",
        "cat <<E; @\nit's\nE",
        "cat <<E && @\ntext\nE",
        "cat <<A <<B\na\nA\nb\nB\n@",
        "cat <<E>f\nx\nE\n@",
        "git commit -m \"$(cat <<'EOF'\nit's done\nEOF\n)\"; @",
        "echo '<<E'\n@\nE",
        "# as <<E does\n@\ncat <<E\nx\nE",
        "cat >a.sh <<E\n@\nE\nbash a.sh",
        "cat >a.sh <<E\n@\nE\nchmod +x a.sh && ./a.sh",
        "bash -c \"$(cat <<E\n@\nE\n)\"",
        "docker exec -i web sh <<E\n@\nE",
        "bash -c 'cat <<E\nx\nE\n@'",
    ];
    let misses = [
        "cat > a.md <<'EOF'\nNever:\n\n    @\nEOF",
        "cat <<E >a.md\n@\nE",
        "tee a <<E\n@\nE",
        "cat <<'E'\n$(@) `@`\nE",
        "cat <<\\E\n`@`\nE",
        "cat <<E\n\\`@\\`\nE",
        "cat <<E; ls\n@\nE",
        "cat <<E\nEnd\n  E\n@\nE",
        "cat <<A <<B\na\nA\n@\nB",
        "python3 - <<E\n@\nE",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever\n@\nEOF\n)\"",
        "cat >a.sh <<E\n@\nE",
        "git commit -F - <<\"THE END\"\n@\nTHE END",
        "bash a.sh <<E\n@\nE",
        "cat <<E \\\n >f\n@\nE",
    ];
    check_around(&hits, &misses);
}

#[test]
fn a_wrapper_runs_its_command_and_no_other_word() {
    let hits = [
        "sudo -u ci -E @",
        "env -u A B=1 @",
        "env -S '@'",
        "env - @",
        "bash <(echo @)",
        "timeout -k 5 30s @",
        "nice -n 5 nohup @",
        "command @",
        "exec @",
        "/usr/bin/time -f %e @",
        "stdbuf -oL @",
        "setsid @",
        "rtk @",
        "rtk proxy @",
        "flock /tmp/l @",
        "flock /tmp/l -c '@'",
        "watch -n 5 '@'",
        "eval @",
        "xargs -n 1 -I {} @ {}",
        "ls | xargs -0r @",
        "parallel @ ::: a b",
        "fd -x @",
        "find . -name .git -execdir @ \\;",
        "find . -exec ls {} + -exec sh -c '@' \\;",
        "sh -c 'git fetch; @'",
        "bash -euo pipefail -c '@'",
        "bash -lxc \"@\"",
        "zsh -c -- '@'",
        "sh -c 'git push \"$1\"' _ --force",
        "su ci -c '@'",
        "ssh -p 22 -i key host @",
        "ssh host -t 'cd a && @'",
        "docker exec -it -w /a web @",
        "docker run --rm -v a:b img @",
        "docker run --shm-size 1g img @",
        "docker compose -f a.yml exec web @",
        "docker-compose run web @",
        "kubectl exec -n a pod -- @",
        "uv run --with x @",
        "poetry run @",
        "conda run -n a @",
        "npx -y @",
        "pnpm exec @",
        "bundle exec @",
        "direnv exec . @",
        "mise exec node -- @",
        "nix develop -c @",
        "nix-shell -p git --run '@'",
        "git submodule foreach '@'",
        "git rebase -x '@' main",
        "trap '@' EXIT",
        "tmux new -d '@'",
        "pwsh -Command \"@\"",
        "op run -- @",
        "dotenv -e .env -- @",
    ];
    let misses = [
        "grep -c '@' a.md",
        "grep -e '@' a.md",
        "rg -c '@'",
        "echo -e '@'",
        "sed -e '@' a",
        "git log --grep '@'",
        "git grep -e '@'",
        "sudo echo @",
        "sudo grep @",
        "timeout 5 echo @",
        "xargs echo @",
        "find . -name @",
        "command -v @",
        "ssh host echo @",
        "ssh host \"grep '@'\"",
        "bash -c 'echo \"@\"'",
        "bash a.sh -c '@'",
        "python -c 'print(\"@\")'",
        "python a.py @",
        "docker exec web echo @",
        "docker logs @",
        "uv add @",
        "npx cowsay @",
        "pgrep -c '@'",
    ];
    check_around(&hits, &misses);
}

#[test]
fn text_that_does_not_parse_hides_nothing() {
    let hits = [
        "@ 'oops",
        "echo 'oops; @",
        "echo \"oops\n@",
        "if true; then @",
        "@ )",
        "((( @",
        "fi; @",
        "echo $(@",
        "bash -c \"@",
        "cat <<E\n@",
        "sudo \"git\" push '--force' (",
        "ssh host @ '",
        "& git push --force",
        "try { @ } catch { ls }",
        "foreach ($r in $all) { @ }",
    ];
    check_around(&hits, &["echo @ (", "git push 'oops"]);
}

#[test]
fn flags_match_in_any_spelling() {
    let hits = [
        "git push -f",
        "git push -uf origin a",
        "git push origin +main",
        "git -C a -c b=c push a -f",
    ];
    let misses = [
        "git push --force-with-lease",
        "git push -o -f",
        "git push -- -f",
        "git stash push -f",
    ];
    check(FORCE_PUSH, &hits, &misses);
    check("git push -f", &[FORCE_PUSH], &["git push --follow-tags"]);

    let hits = [
        "rm -fr x",
        "rm -r -f x",
        "rm -Rf x",
        "rm --recursive --force x",
        "ls | xargs rm -rfv",
        "rm x -rf",
    ];
    check(
        "rm -rf",
        &hits,
        &[
            "rm -r x",
            "grep -rf x",
            "git rm -rf x",
            "rm -r -- -f",
            "pnpm rm -rf x",
        ],
    );

    let hits = [
        "git commit -n",
        "git commit -anm x",
        "git commit -m x --no-verify",
    ];
    let misses = [
        "git commit -m --no-verify",
        "git commit -mnew",
        "git commit -uno",
        "git commit -am -n",
    ];
    check("git commit --no-verify", &hits, &misses);

    check(
        "git branch -D",
        &[
            "git branch -D x",
            "git branch -df x",
            "git branch --delete --force x",
        ],
        &["git branch -d x"],
    );
    check(
        "git clean -fd",
        &["git clean -xdf", "git clean --force -d"],
        &["git clean -nd"],
    );
    check(
        "npm install -g",
        &["npm i --global x", "npm -g add x"],
        &["npm install x"],
    );
    check(
        "kubectl -n prod",
        &["kubectl get a --namespace=prod", "kubectl -nprod get a"],
        &["kubectl -n dev get prod"],
    );
    check(
        "deploy --env prod",
        &["deploy --env=prod", "deploy a --env prod"],
        &["deploy --env dev"],
    );
    check(
        "deploy --env=prod",
        &["deploy --env prod"],
        &["deploy --env=dev"],
    );
    check(
        "terraform apply -auto-approve",
        &["terraform -chdir=a apply --auto-approve"],
        &["terraform apply"],
    );
    check(
        "find -delete",
        &["find . -name a -delete"],
        &["find . -depth -ls -type l"],
    );
    check(
        "docker compose down -v",
        &[
            "docker compose -f a down --volumes",
            "docker-compose down -v",
        ],
        &["docker compose down"],
    );
    check(
        "sed -i",
        &[
            "sed -i.bak s/a/b/ f",
            "sed -Ei s/a/b/ f",
            "sed --in-place s/a/b/ f",
        ],
        &["sed -n 1p f"],
    );
    check("kill -9", &["kill -KILL 1", "kill -9 1"], &["kill -19 1"]);
    check("sudo rm -rf", &["sudo -u a rm -fr x"], &["rm -rf x"]);
}

#[test]
fn a_subcommand_must_stand_in_its_place() {
    let hits = [
        "pip3 install a",
        "python3.12 -m pip install a",
        "python -mpip install a",
        ".venv/bin/pip -q install a",
        "uv run pip install a",
    ];
    check(
        "pip install",
        &hits,
        &[
            "uv pip install a",
            "pipx install a",
            "pip show install",
            "pip -q show install",
        ],
    );

    let misses = [
        "git --no-pager grep restore",
        "git -C restore status",
        "git -p log restore",
    ];
    check(
        "git restore",
        &["git --no-pager restore a", "git --git-dir a restore b"],
        &misses,
    );
    check(
        "gh pr merge",
        &["gh -R a/b pr merge 7", "gh pr --repo a/b merge"],
        &["gh pr view merge", "gh pr list --search merge"],
    );
    check(
        "git stash drop",
        &["git stash drop 1"],
        &["git stash push -m drop"],
    );
    check(
        "npm publish",
        &["npm -w a publish", "npm --otp 1 publish"],
        &["npm run publish", "npm --silent run publish"],
    );
    check(
        "npm install",
        &["npm i"],
        &["pnpm install", "npm info install"],
    );
    check(
        "cargo publish",
        &["cargo +nightly publish"],
        &["cargo --locked test publish"],
    );
    check(
        "tool drop",
        &["tool --db a drop", "tool --db=a drop"],
        &["tool --db=a list drop", "tool -v list drop"],
    );
    check(
        "jest",
        &["yarn jest", "npx jest@29"],
        &["yarn add jest", "pnpm add -D jest", "npm i jest"],
    );
    check("python", &["python a.py"], &["python3 a.py"]);
}

#[test]
fn operands_wildcards_and_case() {
    check(
        "git push main",
        &["git push origin main"],
        &["git push origin maintenance"],
    );
    check("make deploy", &["make build deploy"], &["make build"]);
    check(
        "rm -rf build",
        &["rm -rf dist ./build/"],
        &["rm -rf build/a"],
    );
    check(
        "rm -rf /",
        &["rm -rf /"],
        &["rm -rf ./", "rm -rf /tmp", "rm -rf \"\""],
    );
    check(
        "rm -rf ~",
        &["rm -rf \"$HOME\"", "rm -rf ~/"],
        &["rm -rf ~/a"],
    );
    check(
        "./deploy.sh",
        &["bash deploy.sh", "/a/deploy.sh prod"],
        &["cat ./deploy.sh"],
    );
    check(
        "HUSKY=0 git commit",
        &["HUSKY=0 git commit -m a"],
        &["git commit"],
    );
    check(
        "kubectl * prod*",
        &["kubectl delete ns production"],
        &["kubectl get ns"],
    );
    check(
        "git push*--force*",
        &["git push x --force-with-lease"],
        &["git push"],
    );
    check(
        "git push --force*",
        &["git push x --force-with-lease", "git push -f"],
        &["git push"],
    );
}

#[test]
fn a_statement_that_a_database_client_runs_counts_as_a_command() {
    let hits = [
        "psql <<E\nbegin; drop table x;\nE",
        "psql -c 'DROP TABLE x'",
        "mysql -e 'drop table x'",
        "sqlite3 a.db 'drop table x'",
        "echo 'drop table x' | docker exec -i db psql",
        "wrangler d1 execute a --command 'DROP TABLE x'",
    ];
    check(
        "DROP TABLE",
        &hits,
        &["grep 'DROP TABLE' x", "cat >a.sql <<E\nDROP TABLE x;\nE"],
    );
}
