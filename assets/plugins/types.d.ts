// The types of what the plugins use. Each agent has far more than is declared here.

/** `oncue init` writes this value at the top of a plugin. */
declare const ONCUE: {
  program: string;
  variables: Record<string, string>;
  /** The program's arguments at each event. */
  hooks: Record<string, string[]>;
  timeoutMs: number;
  /** The path of the file that has oncue's rule. */
  rule: string;
};

/** What `oncue hook` answers. All but `shown` are for the model. */
interface Reply {
  context?: string;
  refusal?: string;
  continuation?: string;
  shown?: string;
}

interface Block {
  type: string;
  text?: string;
}

declare namespace OpenCode {
  type Plugin = (host: { client: Client; directory: string }) => Promise<Hooks>;

  interface Client {
    tui: { showToast(request: { body: object }): Promise<unknown> };
    session: { promptAsync(request: { path: { id: string }; body: object }): Promise<unknown> };
  }

  interface Hooks {
    config(config: Config): Promise<void>;
    "chat.message"(input: Place, output: { message: Message; parts: Part[] }): Promise<void>;
    "tool.execute.before"(call: Call, output: { args: unknown }): Promise<void>;
    "tool.execute.after"(call: Call & { args: unknown }, result?: Result): Promise<void>;
    event(input: { event: Event }): Promise<void>;
  }

  interface Config {
    mcp?: object;
    instructions?: string[];
    instruction_origins?: Record<string, { trusted: boolean; source: string }>;
  }

  interface Place {
    sessionID: string;
  }

  interface Call extends Place {
    tool: string;
    callID: string;
  }

  interface Result {
    output?: string;
    content?: Block[];
    metadata?: { exit?: number };
  }

  interface Message {
    id: string;
    agent: string;
    model?: { variant?: string };
    system?: string;
    tools?: Record<string, boolean>;
  }

  interface Part extends Block, Place {
    id: string;
    messageID: string;
    synthetic?: boolean;
    tool?: string;
    state?: { status: string; input: unknown; error?: string };
  }

  type Event =
    | { type: "session.idle" | "session.compacted"; properties: Place }
    | { type: "message.part.updated"; properties: { part: Part } };
}

declare namespace Pi {
  interface Api {
    on<Name extends keyof Handlers>(name: Name, handler: Handlers[Name]): void;
  }

  interface Context {
    cwd: string;
    sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
    ui: { notify(message: string | undefined, level: "info"): void };
  }

  type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result | undefined>;

  interface Handlers {
    session_start: Handler<unknown, void>;
    session_compact: Handler<unknown, void>;
    before_agent_start: Handler<{ prompt?: string }, { message: Message }>;
    tool_call: Handler<Call, { block: true; reason: string }>;
    tool_result: Handler<Call & Result & { isError: boolean }, Result>;
    turn_end: Handler<TurnEnd, { entries: object[]; continue: true }>;
  }

  interface Message {
    customType: string;
    content: string;
    display: boolean;
  }

  interface Call {
    toolName: string;
    toolCallId: string;
    parentToolCallId?: string;
    input: unknown;
  }

  interface Result {
    content: Block[];
    structuredContent?: unknown;
  }

  interface TurnEnd {
    message: unknown;
    toolResults: unknown[];
    entries?: object[];
  }
}

declare namespace Cline {
  interface Plugin {
    name: string;
    manifest: { capabilities: string[] };
    setup(api: unknown, host: Host): Promise<void>;
    hooks: {
      beforeRun: Hook<object, Addition>;
      beforeTool: Hook<Call, Addition | { skip: true; reason: string }>;
      afterTool: Hook<Call & { result: unknown }, Addition>;
      afterModel: Hook<{ assistantMessage: unknown; finishReason: string }, void>;
    };
  }

  type Hook<Event, Result> = (event: Event & { snapshot: Snapshot }) => Promise<Result | undefined>;

  interface Host {
    session?: { sessionId?: string };
    cwd?: string;
    emitEvent?(name: string, payload: object): void;
  }

  interface Snapshot {
    agentId?: string;
    parentAgentId?: string | null;
    conversationId?: string;
    messages: unknown[];
  }

  interface Call {
    toolCall: { toolName: string; toolCallId: string };
    input: unknown;
  }

  interface Addition {
    appendContext: string;
  }
}
