// Runs each plugin as `oncue init` writes it: with the real binary, and with broken ones.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { HOSTS, OUTPUT } from "./hosts.js";

const BINARY = fileURLToPath(new URL("../../target/release/oncue", import.meta.url));
// Each of these characters means something to a shell or to JavaScript.
const AWKWARD_NAME = 'it\'s "$(exit)" `$HOME` \\ * \u2028';
// A command of this size does not fit in a pipe, so a program that never reads it closes the pipe.
const LONG_COMMAND = `echo ${"x".repeat(1 << 20)}`;
const SHORT_TIMEOUT_MS = 300;

const REFUSAL = `echo '{"refusal":"no"}'`;
const BROKEN_SCRIPTS = {
  "is not executable": { script: REFUSAL, mode: 0o644 },
  "fails after it has replied": { script: `${REFUSAL}; exit 2` },
  crashes: { script: "kill -SEGV $$" },
  hangs: { script: "trap '' TERM; exec sleep 600", timeoutMs: SHORT_TIMEOUT_MS },
  "leaves a child that holds its output open": { script: "sleep 3 &", timeoutMs: SHORT_TIMEOUT_MS },
  "closes its input": { script: "exec <&-; sleep 0.1" },
  "prints garbage": { script: "printf 'refusal\\377{'" },
  "prints null": { script: "echo null" },
  "prints values that are no texts": { script: `echo '{"refusal":true,"context":{},"shown":1}'` },
  "prints without end": { script: "exec yes" },
};

const root = fs.mkdtempSync(path.join(os.tmpdir(), "oncue-"));
after(() => fs.rmSync(root, { recursive: true }));

for (const agent of Object.keys(HOSTS)) {
  describe(agent, () => {
    test("a prompt and a call get their hints, once", async () => {
      const home = new Home(agent);
      home.oncue("write", "Ask Finance first", "--keywords", "walrus");
      home.oncue("write", "The build needs the VPN", "--command", "make");
      const session = await home.startSession();

      assert.match(await session.prompt("Feed the walrus"), /Ask Finance first/);
      assert.equal(await session.prompt("Feed the walrus"), "Feed the walrus");
      assert.match(await session.run("make"), /^the command ran.*The build needs the VPN/s);
      assert.equal(await session.run("make"), OUTPUT);
    });

    test("a guard refuses a call once", async () => {
      const home = new Home(agent);
      home.oncue("write", "That wakes the night shift", "--guard", "--command", "reboot");
      const session = await home.startSession();
      await session.prompt("Restart it");

      assert.match(await session.run("reboot"), /^oncue held.*That wakes the night shift/s);
      assert.equal(await session.run("reboot"), OUTPUT);
    });

    test("a continuation makes the agent go on", async () => {
      const home = new Home(agent);
      home.replaceProgram({ script: `cat >/dev/null; echo '{"continuation":"Go on"}'` });
      const session = await home.startSession();
      await session.prompt("Hello");

      assert.equal(await session.finish(), "Go on");
    });

    test("nothing changes if oncue is missing", async () => {
      const home = new Home(agent);
      fs.unlinkSync(home.program);
      await assertUnchanged(await home.startSession());
    });

    for (const [trouble, script] of Object.entries(BROKEN_SCRIPTS)) {
      test(`nothing changes if oncue ${trouble}`, async () => {
        const home = new Home(agent);
        home.replaceProgram(script);
        await assertUnchanged(await home.startSession(script.timeoutMs));
      });
    }
  });
}

async function assertUnchanged(session) {
  assert.equal(await session.prompt("Hello"), "Hello");
  assert.equal(await session.run(LONG_COMMAND), OUTPUT);
  assert.equal(await session.finish(), "");
}

/** A user's home, in which oncue is set up for one agent. */
class Home {
  constructor(agent) {
    this.host = HOSTS[agent];
    this.folder = fs.mkdtempSync(path.join(root, "home-"));
    this.own = path.join(this.folder, AWKWARD_NAME);

    // `init` prefers a link on the PATH to the binary's own path.
    this.program = path.join(this.own, "oncue");
    fs.mkdirSync(this.own);
    fs.symlinkSync(BINARY, this.program);
    this.oncue("init", "--offline", "--agent", agent);

    // A busy machine must not make a hook late, and the hooks must read no data of the user's.
    this.oncue("config", "set", "deadline_ms", "60000");
    process.env.HOME = this.folder;
  }

  oncue(...words) {
    const env = {
      HOME: this.folder,
      PATH: this.own,
      ONCUE_HOME: path.join(this.own, "notes"),
      ONCUE_MODELS: path.join(this.own, "models"),
    };
    execFileSync(this.program, words, { env, cwd: this.folder, stdio: "pipe" });
  }

  replaceProgram({ script, mode = 0o755 }) {
    fs.unlinkSync(this.program);
    fs.writeFileSync(this.program, `#!/bin/sh\n${script}\n`, { mode });
  }

  /** Loads the plugin, with a timeout that suits the test. */
  async startSession(timeoutMs = 60_000) {
    const code = fs.readFileSync(path.join(this.folder, this.host.file), "utf8");
    const copy = path.join(this.folder, "plugin.mjs");
    fs.writeFileSync(copy, code.replace(/"timeoutMs": \d+/, `"timeoutMs": ${timeoutMs}`));

    return this.host.start(await import(pathToFileURL(copy)), this.folder);
  }
}
