"""Scripted models, in process and behind an HTTP server. They test integration only, and support no benchmark."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dspy
from dspy.lm15 import Message, Response, Usage
from symverify.programs.clients.local import extract_chat_messages

from symverify.problems import Problem


def make_question(jar_count, plums_per_jar=7):
    return f"Ola fills {jar_count} jars with {plums_per_jar} plums each. How many plums does she use?"


def make_problems(count):
    return [Problem(str(jar_count), make_question(jar_count), str(jar_count * 7)) for jar_count in range(2, count + 2)]


def make_sections(jar_count, product=None, rule="jars * each"):
    product = jar_count * 7 if product is None else product
    return {
        "Definitions": "- jars: the jars\n- each: plums in a jar\n- plums: plums used",
        "Rules": f"- plums = {rule}",
        "Facts": f"- jars = {jar_count}\n- each = 7",
        "Goal": "Find plums",
        "Reasoning": f"She uses {jar_count} * 7 = {product} plums.",
        "Final answer": str(product),
    }


def make_reply(chat, **overrides):
    """Return the sections that the system prompt requests, for the jar count in the last message of `chat`."""
    if "Your output fields are" in chat[0]["content"]:
        return make_xml_reply(chat, **overrides)
    sections = make_sections(int(re.search(r"(\d+) jars", chat[-1]["content"])[1]), **overrides)
    return "\n".join(f"{name}:\n{text}" for name, text in sections.items() if f"\n{name}: " in chat[0]["content"])


def make_xml_reply(chat, product=None):
    """Return a reply in the format of DSPy's XML adapter, with the answer in the last output field."""
    *reasoning_fields, answer_field = re.findall(r"\d\. `(\w+)`", chat[0]["content"].partition("output fields are")[2])
    sections = make_sections(int(re.search(r"(\d+) jars", chat[-1]["content"])[1]), product)
    values = dict.fromkeys(reasoning_fields, sections["Reasoning"]) | {answer_field: sections["Final answer"]}
    return "\n\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in values.items())


class ScriptedEngine:
    def __init__(self, script):
        self.script, self.requests = script, []

    def __deepcopy__(self, memo):
        return self

    def complete(self, request):
        self.requests.append(request)
        return Response(
            None, request.model, Message.assistant(self.script(extract_chat_messages(request))), "stop", Usage(10, 5)
        )


def make_lm(script=make_reply):
    return dspy.LM("scripted", engine=ScriptedEngine(script), cache=False)


class ScriptedServer(ThreadingHTTPServer):
    """A chat completions server on the loopback interface that records each request in `calls`.

    `script` takes the chat and returns text, (text, finish reason), (status, error message) or (status, response body
    as a dict). A message dict may replace the text. `reject` takes the request body and may return an error message,
    which is sent with status 400.
    """

    request_queue_size = 128

    def __init__(self, script=make_reply, reject=lambda body: None):
        super().__init__(("127.0.0.1", 0), ChatRequestHandler)
        self.script, self.reject, self.calls = script, reject, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ChatRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request_metadata = {"path": self.path, "key": self.headers["Authorization"], "headers": str(self.headers)}
        self.server.calls.append(body | request_metadata)
        rejection = self.server.reject(body)
        result = (400, rejection) if rejection else self.server.script(body["messages"])
        reply_or_status, detail = result if isinstance(result, tuple) else (result, "stop")
        status, response_body = reply_or_status, detail if isinstance(detail, dict) else {"error": {"message": detail}}
        if not isinstance(reply_or_status, int):
            message = reply_or_status if isinstance(reply_or_status, dict) else {"content": reply_or_status}
            choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": detail}
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            status, response_body = 200, {"id": "1", "model": body["model"], "choices": [choice], "usage": usage}
        content = json.dumps(response_body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
