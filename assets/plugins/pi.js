/** @type {(pi: Pi.Api) => void} */
export default (pi) => {
  /** @type {(name: string, fields: object, context: Pi.Context) => Promise<Reply>} */
  const send = async (name, fields, { cwd, sessionManager, ui }) => {
    const session_id = sessionManager.getSessionId();
    const transcript_path = sessionManager.getSessionFile();
    const reply = await ask(name, { ...fields, session_id, transcript_path, cwd });
    if (reply.shown) attempt(() => ui.notify(reply.shown, "info"));
    return reply;
  };

  /** pi stores such a message, and sends it to the model as the user's. */
  const message = (/** @type {string} */ content) => ({
    customType: "oncue",
    content,
    display: false,
  });

  for (const name of /** @type {const} */ (["session_start", "session_compact"])) {
    pi.on(name, async (_event, context) => {
      await send(name, {}, context);
    });
  }

  pi.on("before_agent_start", async ({ prompt }, context) => {
    const reply = await send("before_agent_start", { prompt }, context);
    return reply.context ? { message: message(reply.context) } : undefined;
  });

  pi.on("tool_call", async ({ toolName, input, toolCallId }, context) => {
    const call = { tool_name: toolName, tool_input: input, tool_use_id: toolCallId };
    const { refusal } = await send("tool_call", call, context);
    return refusal ? { block: true, reason: refusal } : undefined;
  });

  pi.on("tool_result", async (event, context) => {
    const { toolName, input, content, isError, parentToolCallId, structuredContent } = event;
    const texts = content.filter((block) => block.type === "text");
    const call = { tool_name: toolName, tool_input: input, parentToolCallId };
    const reply = await send("tool_result", { ...call, content: texts, isError }, context);
    if (!reply.context) return undefined;

    const added = { type: "text", text: afterOutput(reply.context) };
    return { content: [...content, added], structuredContent };
  });

  pi.on("turn_end", async (event, context) => {
    if (event.toolResults.length > 0) return undefined;
    const { continuation } = await send("turn_end", { message: event.message }, context);
    if (!continuation) return undefined;

    const entry = { type: "custom_message", ...message(continuation) };
    return { entries: [...(event.entries ?? []), entry], continue: true };
  });
};
