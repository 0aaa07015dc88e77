"""Servers on loopback that read a request with Python's own parsers, as the engines do, and record it."""

import email.parser
import email.policy
import json
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
ANTHROPIC_USAGE = {"input_tokens": 7, "output_tokens": 3}
# Longer than any test takes on a busy machine.
_LONGEST_HOLD_SECONDS = 300


class Seen(NamedTuple):
    path: str
    headers: object
    # The parsed body, or the form's fields.
    data: dict


class Engine(ThreadingHTTPServer):
    sends_at_once, seconds_after_headers = False, 0
    request_queue_size = 512

    def __init__(self, *models, key=None, hangs_up=False, status=200, reads_stream_options=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.key, self.hangs_up, self.port = models, key, hangs_up, self.server_port
        self.seen, self.is_healthy, self.status, self.responses = [], True, status, {}
        self.generation, self.check_seconds = "0123abcd", 0
        # vLLM, SGLang and FastDeploy do. MindIE always has its counts in the last chunk with a token.
        self.reads_stream_options, self.dies_in_streams = reads_stream_options, False
        # Parsing many large bodies would hold Python's lock for so long that the checks fail.
        self.assumed_data = None
        # A request with "hold" in its body is answered only when this is set.
        self.go_on = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # HAProxy ends its checks with a reset.
            super().handle_error(*details)

    def before_answer(self, data):
        if data.get("hold"):
            self.go_on.wait(_LONGEST_HOLD_SECONDS)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path == "/":
            time.sleep(self.server.check_seconds)
            return self._answer({"generation": self.server.generation}, 200 if self.server.is_healthy else 503)
        body = self._body()
        data = self.server.assumed_data or self._parsed(body)
        self.server.seen.append(Seen(self.path, self.headers, data))
        if self.server.hangs_up:
            self.close_connection = True
            return None
        if self.server.status != 200:
            return self._answer({"error": "broken"}, self.server.status)
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            return self._answer({"error": "Unauthorized"}, 401)
        if self.path.startswith("/v1/responses"):
            return self._response(data)
        if self.command == "GET":
            return self._answer({"data": [{"id": name, "max_model_len": 4096} for name in self.server.models]})
        if data.get("model") not in self.server.models:
            return self._answer({"error": "no such model"}, 404)
        self.server.before_answer(data)
        with suppress(OSError):  # The client has left.
            return self._stream(data) if data.get("stream") else self._answer(self._whole(data))

    do_POST = do_DELETE = do_GET

    def _response(self, data):
        stored, wanted = self.server.responses, data.get("previous_response_id") or self.path[1:].split("/")[2:3]
        if wanted and "".join(wanted) not in stored:
            return self._answer({"error": "no such response"}, 404)
        if self.path != "/v1/responses":
            return self._answer(stored[wanted[0]])
        made = {"id": f"resp_{uuid.uuid4().hex}", "port": self.server.port, "usage": ANTHROPIC_USAGE}
        stored[made["id"]] = made
        return self._answer({**made, "usage": None} if data.get("background") else made)

    def _body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def _parsed(self, body):
        if not self.path.startswith("/v1/audio/"):
            return json.loads(body or "{}")
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body).iter_parts()
        fields = {part.get_param("name", header="content-disposition"): part.get_payload(decode=True) for part in parts}
        return {**fields, "model": fields["model"].decode()}

    def _whole(self, data):
        said = f"from {self.server.port}"
        return {
            "/v1/embeddings": {"data": [{"index": 0, "embedding": [0.5, 0.25]}], "usage": {"prompt_tokens": 7}},
            "/v1/rerank": {"results": [{"index": 0, "relevance_score": 0.5}]},
            "/v1/audio/transcriptions": {"text": said},
            "/v1/messages": {"content": [{"type": "text", "text": said}], "usage": ANTHROPIC_USAGE},
            "/v1/messages/count_tokens": {"input_tokens": 7},
        }.get(self.path, {"choices": [{"message": {"content": said}}], "model": data["model"], "usage": USAGE})

    def _stream(self, data):
        if self.path == "/v1/messages":
            start = {"content": [], "usage": {"input_tokens": 7, "output_tokens": 0}}
            events = [
                {"type": "message_start", "message": start},
                {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
                *(
                    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": t}}
                    for t in "abc"
                ),
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
                {"type": "message_stop"},
            ]
            texts = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
        else:
            texts = [*(f"data: {json.dumps(event)}\n\n" for event in self._chunks(data)), "data: [DONE]\n\n"]
        if data.get("in_pieces"):
            whole = "".join(texts)
            texts = [whole[at : at + data["in_pieces"]] for at in range(0, len(whole), data["in_pieces"])]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for number, text in enumerate([*texts, ""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text), text.encode()))
            time.sleep(0.002 if data.get("in_pieces") else 0)
            if number + 1 == data.get("pause"):
                self.server.go_on.wait(_LONGEST_HOLD_SECONDS)
            if self.server.dies_in_streams:
                self.close_connection = True
                return

    def _chunks(self, data):
        options = (data.get("stream_options") or {}) if self.server.reads_stream_options else {}
        for count, token in enumerate("abc", 1):
            chunk = {"choices": [{"delta": {"content": token}, "finish_reason": "stop" if token == "c" else None}]}
            is_continuous = options.get("include_usage") and options.get("continuous_usage_stats")
            if is_continuous or (token == "c" and not self.server.reads_stream_options):
                chunk["usage"] = {"prompt_tokens": 7, "completion_tokens": count, "total_tokens": 7 + count}
            yield chunk
        if options.get("include_usage"):
            yield {"choices": [], "usage": USAGE}

    def _answer(self, data, status=200):
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.server.sends_at_once:
            self._headers_buffer += [b"\r\n", body]
            return self.flush_headers()
        self.end_headers()
        time.sleep(self.server.seconds_after_headers)
        return self.wfile.write(body)

    def log_message(self, *_):
        pass
