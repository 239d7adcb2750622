//! The flags and subcommands of common programs.
//!
//! A command here is a program with its subcommands, such as `git push`. Where a command has no
//! entry, that of the command above it applies. The items of each list are parted by spaces.

use super::is_among;

/// Hardly any program gives these flags a value.
const BARE_FLAGS: &str = "-v -q -y -h --verbose --quiet --silent --debug --help --version --yes \
    --force --global --offline --locked --frozen --dry-run --json --recursive --all --sudo";

/// Returns the flags that take the next word as their value, or None for an unknown program.
pub fn valued_flags(command: &str) -> Option<&'static str> {
    inherited(command, own_valued_flags)
}

fn own_valued_flags(command: &str) -> Option<&'static str> {
    Some(match command {
        "git" => "-C -c --git-dir --work-tree --namespace --config-env",
        "git commit" => {
            "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer"
        }
        "git push" => "-o --push-option --repo --receive-pack",
        "git merge" | "git pull" => "-m -F -s -X --message --strategy --strategy-option",
        "git rebase" => "-x -s -X --exec --onto --strategy",
        "git checkout" | "git switch" | "git worktree" => "-b -B -c -C --orphan",
        "git restore" => "-s --source",
        "git stash" | "git tag" | "git notes" => "-m -F --message",
        "git branch" => "-u --contains --sort --format",
        "git clean" => "-e --exclude",
        "git grep" => "-e -f -A -B -C -m",
        "git log" | "git diff" | "git show" | "git blame" => {
            "-S -G -L -n --grep --author --since --until"
        }
        "gh" => {
            "-R -t -b -F -H -B -l -a -S -q -X --repo --title --body --body-file --head --base \
             --label --assignee --search --json --jq --method --field --raw-field --subject --notes"
        }
        "docker" | "podman" => "-H -c -l --host --context --config --log-level",
        "docker compose" | "podman compose" | "docker-compose" => {
            "-f -p --file --project-name --project-directory --profile --env-file"
        }
        "docker run"
        | "docker exec"
        | "podman run"
        | "podman exec"
        | "docker compose run"
        | "docker compose exec"
        | "podman compose run"
        | "podman compose exec"
        | "docker container run"
        | "docker container exec" => {
            "-e -v -p -w -u -l -m -h --env --env-file --volume --publish --workdir --user --name \
             --network --net --entrypoint --platform --mount --label --memory --cpus --gpus --pull \
             --hostname --add-host --cap-add --device --restart --tmpfs --volumes-from --index"
        }
        "docker build" | "podman build" => "-t -f --tag --file --target --build-arg --platform",
        "kubectl" | "oc" | "helm" => {
            "-n -f -l -o -c -s -k --namespace --context --kube-context --kubeconfig --cluster \
             --user --server --filename --values --selector --output --container --image --set"
        }
        "kubectl logs" => "-n -l -c --namespace --context --selector --container",
        "aws" => "--profile --region --output --endpoint-url --query",
        "gcloud" => "--project --account --configuration --region --zone --format",
        "terraform" | "tofu" => "-var -var-file -target -out -state",
        "systemctl" => "-H -M -t -p --host --type",
        "npm" => "-w -C -c --workspace --prefix --registry --tag --loglevel --package --call",
        "npx" | "bunx" | "pnpx" => "-p -c -w --package --call --workspace",
        "pnpm" => "-C -F --dir --filter --package --reporter --registry",
        "yarn" | "bun" => "--cwd --filter --package --registry",
        "pip" => {
            "-r -c -e -i -t -f --requirement --index-url --target --python --proxy --cache-dir"
        }
        "uv" | "uvx" | "pipx" => {
            "-p -w -r --python --with --with-requirements --with-editable --from --spec --project \
             --directory --package --extra --group --env-file --index --index-url --cache-dir"
        }
        "poetry" | "pdm" | "pipenv" | "hatch" | "rye" | "pixi" => {
            "-C -P -e --directory --project --environment"
        }
        "conda" | "mamba" | "micromamba" => "-n -p -c --name --prefix --channel --cwd",
        "cargo" => {
            "-p -Z -C -j -F --package --manifest-path --config --features --target --bin --color"
        }
        "go" => "-C -o -run -tags -ldflags",
        "apt" | "apt-get" => "-o -t -c",
        "make" => "-C -f -I -o -W --directory --file",
        "python" | "pypy" => "-c -m -W -X",
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" => "-o -O --rcfile --init-file",
        "fish" | "su" | "runuser" | "script" | "sg" => "-c -s -u -g --command --shell --user",
        "nix-shell" => "-I -A --run --command",
        "sudo" | "doas" => {
            "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir"
        }
        "env" => "-u -C -S --unset --chdir --split-string",
        "time" => "-f -o --format --output",
        "timeout" | "gtimeout" => "-s -k --signal --kill-after",
        "nice" | "ionice" => "-n -c --adjustment --class",
        "stdbuf" => "-i -o -e",
        "exec" => "-a",
        "flock" => "-w -E --timeout",
        "watch" => "-n --interval",
        "watchexec" => "-e -w -i -f --exts --watch --ignore --filter",
        "strace" | "ltrace" => "-o -e -p -s -u -E",
        "caffeinate" => "-t -w",
        "xvfb-run" => "-n -s -f -e",
        "dotenv" => "-e -f -v",
        "hyperfine" => "-w -r -p -s -c -n -m -M --warmup --runs --prepare --setup --cleanup",
        "xargs" | "parallel" => {
            "-I -J -n -P -L -d -E -s -a -j --max-args --max-procs --delimiter --arg-file --jobs"
        }
        "ssh" => "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w",
        "sshpass" => "-p -f -d",
        "tmux" | "screen" => "-s -t -n -c -L -S -x -y",
        "psql" => "-c -d -f -h -p -U -v -o --command --dbname --file --host --port --username",
        "mysql" | "mariadb" => "-e -u -h -P -D --execute",
        "redis-cli" => "-h -p -a -n -u",
        "grep" | "egrep" | "fgrep" | "zgrep" => {
            "-e -f -A -B -C -m -d -D --regexp --file --include --exclude --exclude-dir --context \
             --after-context --before-context --max-count"
        }
        "rg" => {
            "-e -f -A -B -C -m -g -t -T -j -M -r -E -d --regexp --file --glob --iglob --type \
             --type-not --context --after-context --before-context --max-count --max-depth \
             --replace --color --sort --max-columns --max-filesize --threads --encoding"
        }
        "ag" | "ack" => "-A -B -C -m -G --ignore",
        "sed" | "gsed" => "-e -f -l --expression --file",
        "awk" | "gawk" => "-F -v -f -i",
        "perl" | "ruby" => "-e -E -I -M",
        "jq" | "yq" => "-f -L --from-file --indent",
        "head" | "tail" => "-n -c --lines --bytes",
        "bat" => "-l -r --language --line-range --style",
        "sort" => "-k -t -o -S -T --key --output",
        "cut" | "paste" => "-d -f -c -b",
        "diff" => "-x -X -I -U -L --exclude --label",
        "xxd" | "od" | "hexdump" => "-l -s -n -t -N",
        "base64" => "-w",
        "touch" => "-d -t -r",
        "truncate" | "shred" => "-s -n --size",
        "cp" | "mv" | "ln" => "-t -S --target-directory",
        "install" => "-t -m -o -g",
        "rsync" => "-e -f --exclude --include --filter --exclude-from --rsh",
        "scp" => "-i -P -o -F -J",
        "tar" => "-f -C -T -X --file --directory --exclude",
        "zip" | "unzip" => "-x -d",
        "patch" => "-p -i -d -o",
        "curl" => {
            "-X -H -d -o -T -u -F -A -b -e -m -w --request --header --data --data-binary \
             --data-raw --output --upload-file --user --form"
        }
        "wget" => "-O -o -P --output-document",
        "rm" | "ls" | "cat" | "tee" | "chmod" | "chown" | "echo" | "wc" => "",
        _ => return None,
    })
}

/// Returns the long form of a flag. One that stands for several has them joined by `+`.
pub fn usual_spelling<'a>(command: &str, flag: &'a str) -> &'a str {
    let pairs = inherited(command, synonyms).unwrap_or_default().split(' ');
    pairs
        .filter_map(|pair| pair.split_once('='))
        .find_map(|(short, long)| (short == flag).then_some(long))
        .unwrap_or(flag)
}

fn synonyms(command: &str) -> Option<&'static str> {
    Some(match command {
        "git push" => "-f=--force -d=--delete -u=--set-upstream -n=--dry-run -o=--push-option",
        "git commit" => "-n=--no-verify -a=--all -m=--message -s=--signoff -S=--gpg-sign -F=--file",
        "git add" => "-A=--all -f=--force -u=--update -p=--patch -i=--interactive -n=--dry-run",
        "git branch" => {
            "-d=--delete -D=--delete+--force -m=--move -M=--move+--force -f=--force -a=--all \
             -r=--remotes"
        }
        "git clean" => "-f=--force -n=--dry-run -i=--interactive",
        "git rebase" => "-i=--interactive -x=--exec",
        "git restore" => "-S=--staged -W=--worktree -s=--source",
        "git stash" => "-u=--include-untracked -a=--all -m=--message",
        "git tag" => "-d=--delete -f=--force -a=--annotate -m=--message",
        "git pull" => "-r=--rebase -f=--force",
        "git fetch" => "-p=--prune -f=--force",
        "git checkout" | "git switch" | "git rm" | "git mv" | "git worktree" | "git submodule" => {
            "-f=--force"
        }
        "gh" => "-R=--repo -y=--yes",
        "gh pr merge" => "-R=--repo -s=--squash -r=--rebase -m=--merge -d=--delete-branch",
        "gh pr create" => "-R=--repo -d=--draft -B=--base -t=--title -b=--body -f=--fill",
        "gh api" => "-X=--method",
        "docker" | "podman" => "-f=--force -a=--all -v=--volumes",
        "docker run" | "docker exec" | "podman run" | "podman exec" => {
            "-d=--detach -i=--interactive -t=--tty -v=--volume -p=--publish -e=--env -u=--user"
        }
        "docker build" | "podman build" => "-t=--tag -f=--file",
        "docker logs" | "kubectl logs" | "docker compose logs" => "-f=--follow -n=--namespace",
        "docker compose" | "podman compose" | "docker-compose" => {
            "-f=--file -v=--volumes -d=--detach"
        }
        "kubectl" | "oc" => {
            "-n=--namespace -f=--filename -A=--all-namespaces -l=--selector -o=--output"
        }
        "helm" => "-n=--namespace -f=--values",
        "npm" | "pnpm" | "bun" => "-g=--global -f=--force -D=--save-dev -E=--save-exact -y=--yes",
        "yarn" => "-D=--dev",
        "pip" | "uv pip" => "-U=--upgrade -r=--requirement -e=--editable -i=--index-url -y=--yes",
        "cargo" => "-p=--package -r=--release -F=--features -f=--force --all=--workspace",
        "apt" | "apt-get" | "dnf" | "yum" | "conda" => {
            "-y=--yes --assume-yes=--yes --assumeyes=--yes"
        }
        "brew" => "-f=--force",
        "make" => "-B=--always-make -j=--jobs -n=--dry-run -C=--directory",
        "pytest" => "-x=--exitfirst -v=--verbose -q=--quiet",
        "jest" => "-u=--updateSnapshot",
        "vitest" => "-u=--update",
        "rm" | "cp" => {
            "-r=--recursive -R=--recursive -f=--force -v=--verbose -t=--target-directory"
        }
        "mv" | "ln" => "-f=--force -s=--symbolic -t=--target-directory",
        "chmod" | "chown" | "chgrp" => "-R=--recursive",
        "rsync" => "-r=--recursive -a=--archive -n=--dry-run",
        "grep" => "-r=--recursive -R=--recursive -i=--ignore-case",
        "sed" | "gsed" => "-i=--in-place",
        "tee" => "-a=--append",
        "tail" => "-f=--follow",
        "kill" | "pkill" | "killall" => "-KILL=-9 -SIGKILL=-9",
        "curl" => "-X=--request -k=--insecure -o=--output -L=--location -d=--data -H=--header",
        _ => return None,
    })
}

/// Whether the command's next operand is a subcommand. Any other program's first operand is taken
/// for one too, unless the program `takes_plain_operands`.
pub fn has_subcommands(command: &str) -> bool {
    let (program, subcommand) = command.split_once(' ').unwrap_or((command, ""));
    let groups = match program {
        "gh" | "glab" | "aws" | "az" | "gcloud" => {
            return !subcommand.contains(' ') && subcommand != "api";
        }
        "git" => "stash remote submodule worktree bisect notes reflog lfs",
        "docker" | "podman" => "compose container image volume network system builder buildx",
        "kubectl" | "oc" => "config rollout",
        "helm" => "repo",
        "terraform" | "tofu" => "state workspace",
        "uv" => "pip tool cache python",
        "npm" | "pnpm" | "yarn" | "bun" | "pip" => "cache config store",
        "go" => "mod",
        "nix" | "cargo" | "poetry" | "pdm" | "pipenv" | "pipx" | "hatch" | "rye" | "pixi"
        | "conda" | "mamba" | "micromamba" | "bundle" | "docker-compose" | "apt" | "apt-get"
        | "brew" | "systemctl" | "tmux" | "direnv" | "mise" | "asdf" | "rbenv" | "pyenv"
        | "rustup" => "",
        _ => return false,
    };
    subcommand.is_empty() || is_among(subcommand, groups)
}

/// Returns the subcommand that an abbreviation or another name stands for.
pub fn usual_subcommand<'a>(command: &str, subcommand: &'a str) -> &'a str {
    match (command, subcommand) {
        ("npm", "i" | "in" | "add") | ("pnpm" | "bun", "i") => "install",
        ("npm", "rm" | "remove" | "un" | "r") => "uninstall",
        ("npm" | "pnpm", "t") | ("cargo", "t") => "test",
        ("npm" | "pnpm", "run-script") | ("cargo", "r") => "run",
        ("npm" | "mise", "x") => "exec",
        ("npm" | "pnpm", "up" | "upgrade") => "update",
        ("pnpm" | "bun", "rm" | "uninstall") => "remove",
        ("cargo", "b") => "build",
        ("cargo", "c") => "check",
        _ => subcommand,
    }
}

/// Whether a subcommand of the program always appears under its own name.
pub fn is_spelt_one_way(program: &str) -> bool {
    !matches!(program, "npm" | "pnpm" | "bun" | "cargo" | "mise")
}

/// Whether the program has no subcommands, so that its operands may come in any number.
pub fn takes_plain_operands(program: &str) -> bool {
    super::files::takes_files(program) && program != "git"
        || matches!(
            program,
            "make"
                | "just"
                | "gradle"
                | "gradlew"
                | "mvn"
                | "mvnw"
                | "rake"
                | "kill"
                | "pkill"
                | "killall"
                | "mkdir"
                | "ls"
                | "pytest"
                | "export"
                | "unset"
        )
}

/// Whether the program's long flags have one dash, and it has no clusters.
pub fn has_one_dash_flags(program: &str) -> bool {
    matches!(
        program,
        "find"
            | "go"
            | "terraform"
            | "tofu"
            | "java"
            | "gcc"
            | "clang"
            | "ffmpeg"
            | "openssl"
            | "xcodebuild"
            | "kill"
            | "pwsh"
            | "powershell"
            | "sqlite3"
    )
}

/// Whether the flag takes the rest of its word as its value, but never the next word.
pub fn takes_suffix(command: &str, flag: &str) -> bool {
    matches!(
        (command, flag),
        ("sed" | "gsed" | "perl" | "ruby" | "xargs", "-i")
            | ("git commit", "-u" | "-S")
            | ("mysql", "-p")
    )
}

/// Whether the words after the command's first operand are no flags of its own.
pub fn stops_at_operand(command: &str) -> bool {
    super::wrappers::operands_before_command(command).is_some()
        || matches!(
            command,
            "python" | "sh" | "bash" | "zsh" | "watch" | "xargs"
        )
}

/// Whether a flag that is not known to take a value may do so after all.
pub fn may_take_value(command: &str, flag: &str) -> bool {
    let is_known = valued_flags(command).is_some();
    let is_surely_bare = command.split(' ').next() == Some("git")
        || flag.starts_with("--no-")
        || is_among(flag, BARE_FLAGS)
        || (is_known && !flag.starts_with("--"));
    !is_surely_bare
}

fn inherited(
    mut command: &str,
    entry_of: fn(&str) -> Option<&'static str>,
) -> Option<&'static str> {
    loop {
        if let Some(entry) = entry_of(command) {
            return Some(entry);
        }
        (command, _) = command.rsplit_once(' ')?;
    }
}
