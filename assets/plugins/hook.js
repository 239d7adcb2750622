// biome-ignore-all lint/correctness/noUnusedVariables: The code for the agent follows this part.

/**
 * Passes an event to `oncue hook`, and returns its reply. Whatever goes wrong, the reply is empty.
 * @param {string} name
 * @param {object} fields
 * @returns {Promise<Reply>}
 */
async function ask(name, fields) {
  try {
    const event = JSON.stringify({ ...fields, hook_event_name: name });
    const reply = JSON.parse(await run(ONCUE.hooks[name] ?? [], event));
    return Object.fromEntries(Object.entries(reply).filter(([, text]) => typeof text === "string"));
  } catch {
    return {};
  }
}

/**
 * Runs oncue with no shell, and returns what it prints if it succeeds in time.
 * @param {string[]} words
 * @param {string} input
 * @returns {Promise<string>}
 */
async function run(words, input) {
  const { execFile } = await import("node:child_process");

  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...ONCUE.variables } };
    const child = execFile(ONCUE.program, words, options, (error, output) => {
      clearTimeout(timer);
      if (error) reject(error);
      else resolve(output);
    });

    // The timer does not wait for the kill, since a process on a dead disk may outlast it.
    const timer = setTimeout(() => {
      reject(new Error("oncue ran out of time"));
      child.stdout?.destroy();
      child.stderr?.destroy();
      child.kill("SIGKILL");
    }, ONCUE.timeoutMs);

    // Without a listener, a closed pipe would end the agent's process.
    child.stdin?.on("error", () => {});
    child.stdin?.end(input);
  });
}

/**
 * Calls a part of the agent that may be missing or may fail.
 * @param {() => unknown} call
 */
async function attempt(call) {
  try {
    await call();
  } catch {}
}

/**
 * Sets hints apart from the tool's output that they follow, for the model and for oncue's readers.
 * @param {string} hints
 */
function afterOutput(hints) {
  return `\n<oncue_notes>\n${hints}\n</oncue_notes>`;
}
