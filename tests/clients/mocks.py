"""A model server that speaks four streaming APIs and follows a script."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call. Only the Responses API has free-text arguments and namespaces."""

    name: str
    arguments: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Reply:
    """What the model says to one request. Without a call, it ends the turn."""

    text: str
    call: Call | None = None


Dialect = Callable[[Reply, str], Iterable[Json]]


def anthropic_events(reply: Reply, key: str) -> Iterator[Json]:
    """The stream of Anthropic's Messages API. `key` makes the reply's ids unique."""
    tokens = {"input_tokens": 1, "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {
            "type": "message",
            "id": f"msg_{key}",
            "model": "mock",
            "role": "assistant",
            "content": [],
            "usage": tokens,
        },
    }

    def block(at: int, empty: Json, filling: Json) -> Iterator[Json]:
        yield {"type": "content_block_start", "index": at, "content_block": empty}
        yield {"type": "content_block_delta", "index": at, "delta": filling}
        yield {"type": "content_block_stop", "index": at}

    yield from block(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})
    reason = "end_turn"
    if call := reply.call:
        reason = "tool_use"
        yield from block(
            1,
            {"type": "tool_use", "id": f"toolu_{key}", "name": call.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
        )
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": tokens}
    yield {"type": "message_stop"}


def openai_events(reply: Reply, key: str) -> Iterator[Json]:
    """The stream of OpenAI's Responses API."""
    content = [{"type": "output_text", "text": reply.text}]
    items: list[Json] = [
        {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
    ]
    if call := reply.call:
        item = {"call_id": f"call_{key}", "name": call.name}
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        if call.namespace:
            item["namespace"] = call.namespace
        items.append(item)

    response = {"id": f"resp_{key}"}
    yield {"type": "response.created", "response": response}
    for at, done in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": at, "item": done}
    tokens = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield {"type": "response.completed", "response": response | {"usage": tokens}}


def gemini_events(reply: Reply, key: str) -> Iterator[Json]:
    """The stream of Gemini's `streamGenerateContent`: here, a single chunk."""
    parts: list[Json] = [{"text": reply.text}]
    if call := reply.call:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    yield {
        "responseId": key,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    }


def chat_events(reply: Reply, key: str) -> Iterator[Json]:
    """The stream of the Chat Completions API, which local model servers offer."""

    def chunk(delta: Json, reason: str | None = None) -> Json:
        return {
            "id": f"chatcmpl-{key}",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": "mock",
            "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        }

    yield chunk({"role": "assistant", "content": reply.text})
    reason = "stop"
    if call := reply.call:
        reason = "tool_calls"
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        item = {"index": 0, "id": f"call_{key}", "type": "function", "function": function}
        yield chunk({"tool_calls": [item]})
    tokens = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    yield chunk({}, reason) | {"usage": tokens}


# A request's dialect is known by the end of its path.
DIALECTS: dict[str, Dialect] = {
    "/messages": anthropic_events,
    "/responses": openai_events,
    ":streamGenerateContent": gemini_events,
    "/chat/completions": chat_events,
}


class MockModel:
    """Serves `replies` in order on a free loopback port, for the length of a `with` block.

    `requests[n]` is the body that the nth reply answered. A reply is drawn only once its request
    is recorded, so a generator can look at what its last call brought about.
    """

    def __init__(self, replies: Iterable[Reply] = ()) -> None:
        self.replies = iter(replies)
        self.requests: list[Json] = []
        # Whether the client came back after the last reply.
        self.finished = False
        self._served = 0
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                stream = model._respond(self.path.split("?")[0], body)
                self.send_response(200 if stream else 404)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(len(stream)))
                self.end_headers()
                self.wfile.write(stream)

            def log_message(self, *_: object, **__: object) -> None:
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> "MockModel":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, path: str, body: bytes) -> bytes:
        """The event stream that answers a request, or nothing for an unknown path."""
        dialect = next((known for end, known in DIALECTS.items() if path.endswith(end)), None)
        if dialect is None:
            return b""
        request = json.loads(body)
        reply = None
        # A client offers no tools when it asks on its own behalf, for a title or a summary.
        if offers_tools(request):
            self.requests.append(request)
            reply = next(self.replies, None)
            self.finished = reply is None
        self._served += 1
        stream = b"".join(map(frame, dialect(reply or Reply("Done."), str(self._served))))
        return stream + b"data: [DONE]\n\n" if dialect is chat_events else stream


def offers_tools(request: Json) -> bool:
    """The Responses API also takes tools as an item of the conversation."""
    has_item = any(item.get("type") == "additional_tools" for item in request.get("input", []))
    return has_item or bool(request.get("tools"))


def frame(event: Json) -> bytes:
    """One server-sent event, named after its type if it has one."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def texts_of(request: Json) -> list[str]:
    """Returns the texts of a request's system prompt and messages, in their order."""
    keys = ["system", "instructions", "systemInstruction", "messages", "input", "contents"]
    return list(strings_in([request.get(key) for key in keys]))


def strings_in(value: object) -> Iterator[str]:
    """A client moves its cache marks, and may turn a text into a block to hold one."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, dict):
        for key in sorted(value.keys() - {"cache_control", "type"}):
            yield from strings_in(value[key])
