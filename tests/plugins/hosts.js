// Stand-ins for the agents. Each loads a plugin, and calls it as the real agent does.
//
// A session has `prompt(words)`, `run(command)` and `finish()`. Each returns all the text that the
// model would then read. `run` throws if the plugin lets an error out where the agent expects none.

export const OUTPUT = "the command ran";

export const HOSTS = {
  opencode: { file: ".config/opencode/plugins/oncue.js", start: startOpenCode },
  kilo: { file: ".config/kilo/plugins/oncue.js", start: startOpenCode },
  pi: { file: ".pi/agent/extensions/oncue.js", start: startPi },
  cline: { file: ".cline/plugins/oncue.js", start: startCline },
};

async function startOpenCode(module, directory) {
  const continuations = [];
  const client = {
    tui: { showToast: () => Promise.reject(new Error("there is no terminal")) },
    session: { promptAsync: async ({ body }) => continuations.push(textOf(body.parts)) },
  };

  // OpenCode takes every export for a plugin.
  const [plugin] = Object.values(module);
  const hooks = await plugin({ client, directory });
  await hooks.config({});

  const sessionID = "ses_1";
  return {
    async prompt(text) {
      const parts = [{ id: "prt_1", type: "text", text }];
      await hooks["chat.message"]({ sessionID }, { message: { id: "msg_1" }, parts });
      return textOf(parts);
    },

    async run(command) {
      const call = { sessionID, tool: "bash", callID: crypto.randomUUID(), args: { command } };
      try {
        await hooks["tool.execute.before"](call, { args: call.args });
      } catch (error) {
        const state = { status: "error", input: call.args, error: error.message };
        const properties = { part: { sessionID, tool: call.tool, state } };
        await hooks.event({ event: { type: "message.part.updated", properties } });
        return error.message;
      }

      const result = { output: OUTPUT, metadata: { exit: 0 } };
      await hooks["tool.execute.after"](call, result);
      return result.output;
    },

    async finish() {
      for (const type of ["session.idle", "session.compacted"]) {
        await hooks.event({ event: { type, properties: { sessionID } } });
      }
      return continuations.join("\n");
    },
  };
}

async function startPi(module, cwd) {
  const handlers = new Map();
  module.default({ on: (name, handler) => handlers.set(name, handler) });

  const sessionManager = { getSessionId: () => "one", getSessionFile: () => undefined };
  const emit = (name, event) => handlers.get(name)(event, { cwd, sessionManager, ui: {} });
  await emit("session_start", {});

  return {
    async prompt(prompt) {
      const result = await emit("before_agent_start", { prompt });
      return prompt + (result?.message.content ?? "");
    },

    async run(command) {
      const call = { toolName: "bash", toolCallId: crypto.randomUUID(), input: { command } };
      const verdict = await emit("tool_call", call);
      if (verdict?.block) return verdict.reason;

      const content = [{ type: "text", text: OUTPUT }];
      const result = await emit("tool_result", { ...call, content, isError: false });
      return textOf(result?.content ?? content);
    },

    async finish() {
      const message = { stopReason: "stop", content: [] };
      const result = await emit("turn_end", { message, toolResults: [], entries: [] });
      await emit("session_compact", {});
      return result?.continue ? result.entries[0].content : "";
    },
  };
}

async function startCline(module, cwd) {
  const continuations = [];
  const emitEvent = (_name, { prompt }) => continuations.push(prompt);
  const { setup, hooks } = module.default;
  await setup({}, { session: { sessionId: "one" }, cwd, emitEvent });

  const snapshot = { messages: [] };
  return {
    async prompt(text) {
      snapshot.messages.push({ role: "user", content: [{ type: "text", text }] });
      const result = await hooks.beforeRun({ snapshot });
      return text + (result?.appendContext ?? "");
    },

    async run(command) {
      const toolCall = { toolName: "run_commands", toolCallId: crypto.randomUUID() };
      const call = { snapshot, toolCall, input: { commands: [command] } };
      const before = await hooks.beforeTool(call);

      const output = before?.skip ? { error: before.reason } : { result: OUTPUT, success: true };
      const after = await hooks.afterTool({ ...call, result: { output, isError: before?.skip } });
      return [output.error, output.result, before?.appendContext, after?.appendContext].join("");
    },

    async finish() {
      await hooks.afterModel({ snapshot, assistantMessage: { content: [] }, finishReason: "stop" });
      return continuations.join("\n");
    },
  };
}

function textOf(blocks) {
  return blocks.map((block) => block.text).join("\n");
}
