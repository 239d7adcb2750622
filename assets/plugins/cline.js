/** @type {Cline.Host} Cline gives each session its own copy of this module. */
let host = {};

/** @type {(name: string, snapshot: Cline.Snapshot, fields?: object) => Promise<Reply>} */
const send = (name, snapshot, fields) =>
  ask(name, {
    ...fields,
    session_id: host.session?.sessionId ?? snapshot.conversationId,
    agent_id: snapshot.parentAgentId ? snapshot.agentId : undefined,
    cwd: host.cwd,
  });

/** @type {Cline.Plugin} */
export default {
  name: "oncue",
  manifest: { capabilities: ["hooks"] },

  setup: async (_api, context) => {
    host = context;
    await send("setup", { messages: [] });
  },

  hooks: {
    beforeRun: async ({ snapshot }) => {
      const { context } = await send("beforeRun", snapshot, { message: snapshot.messages.at(-1) });
      return context ? { appendContext: context } : undefined;
    },

    beforeTool: async ({ snapshot, toolCall, input }) => {
      const { toolName, toolCallId } = toolCall;
      const call = { tool_name: toolName, tool_input: input, tool_use_id: toolCallId };
      const { context, refusal } = await send("beforeTool", snapshot, call);
      if (refusal) return { skip: true, reason: refusal };
      return context ? { appendContext: context } : undefined;
    },

    afterTool: async ({ snapshot, toolCall, input, result }) => {
      const fields = { tool_name: toolCall.toolName, tool_input: input, result };
      const { context } = await send("afterTool", snapshot, fields);
      return context ? { appendContext: context } : undefined;
    },

    afterModel: async ({ snapshot, assistantMessage, finishReason }) => {
      if (finishReason !== "stop") return;
      const { continuation } = await send("afterModel", snapshot, { message: assistantMessage });
      if (continuation) attempt(() => host.emitEvent?.("steer_message", { prompt: continuation }));
    },
  },
};
