"""A scripted model behind OpenAI's chat API, so that each framework runs its real client.

It answers "heard" and every #word of the conversation, which shows what it was given. Offered a
tool, it first calls it, with the quoted text or else the #words. Three words change that: #meet
waits for a second request, #loop never stops calling the tool, and #broken is an error.
"""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 60


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.calls = 0
        self.meeting = threading.Barrier(2, timeout=PATIENCE)

    def handle_error(self, request, client_address):
        pass  # a canceled run hangs up

    def reply(self, request):
        self.calls += 1
        messages = request["messages"]
        text = "\n".join(_text(m) for m in messages)
        words = list(dict.fromkeys(re.findall(r"#[a-z]+", text)))
        if "#broken" in words:
            return None
        if "#meet" in words:
            self.meeting.wait()
        results = [_text(m) for m in messages if m["role"] == "tool"]
        if request.get("tools") and (not results or "#loop" in words):
            tool = request["tools"][0]["function"]
            quoted = re.search(r'Have someone "(.*?)"', text)
            value = quoted[1] if quoted else " ".join(words)
            if "#loop" in words:
                time.sleep(0.1)
                value += str(self.calls)
            arguments = dict.fromkeys(tool.get("parameters", {}).get("properties", ()), value)
            function = {"name": tool["name"], "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"c{self.calls}", "type": "function", "function": function}
            return {"role": "assistant", "content": None, "tool_calls": [call]}
        answer = results[-1] if results else " ".join(["heard", *words])
        return {"role": "assistant", "content": answer}


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = self.server.reply(request)
        if message is None:
            return self.respond(400, "application/json", '{"error": {"message": "sk-secret"}}')
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        head = {"id": f"r{time.time_ns()}", "created": 1, "model": "gpt-4o-mini-2024-07-18"}
        finish = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            choices = [{**finish, "message": message}]
            body = {**head, "object": "chat.completion", "choices": choices, "usage": usage}
            return self.respond(200, "application/json", json.dumps(body))
        pieces = re.findall(r".{1,3}", message["content"] or "", re.S)
        deltas = [{"role": "assistant", "content": piece} for piece in pieces] or [message]
        choices = [{"index": 0, "delta": d} for d in deltas] + [{**finish, "delta": {}}]
        chunks = [{**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices]
        events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
        return self.respond(200, "text/event-stream", events + "data: [DONE]\n\n")

    def respond(self, status, media_type, body):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
