/** @type {OpenCode.Plugin} */
export const OncuePlugin = async ({ client, directory }) => {
  /** @type {Map<string, OpenCode.Message>} This has the latest prompt of each session. */
  const prompts = new Map();

  /** @type {(name: string, session: string, fields?: object) => Promise<Reply>} */
  const send = async (name, session, fields) => {
    const reply = await ask(name, { ...fields, session_id: session, cwd: directory });
    if (reply.shown) {
      attempt(() => client.tui.showToast({ body: { message: reply.shown, variant: "info" } }));
    }
    return reply;
  };

  /** @type {(session: string) => Promise<void>} */
  const endTurn = async (session) => {
    // The command `run` exits as soon as its session is idle, so no turn can go on there.
    const prompt = prompts.get(session);
    if (!prompt || process.argv.includes("run")) return;

    const { continuation } = await send("session.idle", session);
    if (!continuation) return;

    // Without the prompt's own choices, a session that only plans would go on as one that edits.
    const { agent, model, system, tools } = prompt;
    const parts = [{ type: "text", text: continuation, synthetic: true }];
    const body = { agent, model, variant: model?.variant, system, tools, parts };
    await attempt(() => client.session.promptAsync({ path: { id: session }, body }));
  };

  return {
    config: async (config) => {
      const server = { type: "local", command: [ONCUE.program, "mcp"] };
      config.mcp = { oncue: { ...server, environment: ONCUE.variables }, ...config.mcp };
      config.instructions = [...(config.instructions ?? []), ONCUE.rule];

      // Kilo reads a file outside the project only if it knows that to be the user's own.
      const origins = config.instruction_origins;
      if (origins) origins[ONCUE.rule] = { trusted: true, source: ONCUE.rule };
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!prompts.has(sessionID)) await send("session.start", sessionID);
      prompts.set(sessionID, message);

      const texts = parts.filter((part) => part.type === "text");
      const { context } = await send("chat.message", sessionID, { parts: texts });
      if (!context) return;

      // Parts are sorted by their ids, and this one has to stay last.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}oncue`;
      const place = { id, sessionID, messageID: message.id };
      parts.push({ ...place, type: "text", text: context, synthetic: true });
    },

    "tool.execute.before": async ({ sessionID, tool, callID }, { args }) => {
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
      const { refusal } = await send("tool.execute.before", sessionID, call);
      if (refusal) throw new Error(refusal);
    },

    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      // A subagent that failed has no result.
      if (!result) return;
      const output = result.content ?? result.output;
      const fields = { tool_name: tool, tool_input: args, output, exit: result.metadata?.exit };
      const { context } = await send("tool.execute.after", sessionID, fields);
      if (!context) return;

      // An MCP tool gives a list of blocks, and any other tool gives a text.
      if (result.content) result.content.push({ type: "text", text: afterOutput(context) });
      else result.output += afterOutput(context);
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.idle") await endTurn(properties.sessionID);
      if (type === "session.compacted") await send(type, properties.sessionID);
      if (type === "message.part.updated" && properties.part.state?.status === "error") {
        const { sessionID, tool, state } = properties.part;
        const fields = { tool_name: tool, tool_input: state.input, error: state.error };
        await send("tool.error", sessionID, fields);
      }
    },
  };
};
