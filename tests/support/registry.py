"""A schema registry in a thread, for faults and for what Apicurio does not offer."""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from sandboxlib.system import HOST


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4, "big") + body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = registry.answer(self.path, body, self.headers.get("Authorization"))
        if answer is None:
            registry.closing.wait(30)
            return
        status, content = answer
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class FakeRegistry:
    """`fault(path, body)` may give a (status, content) to answer with, or "hang"."""

    def __init__(self, certificate=None, login=None):
        self.schemas = []
        self.subjects = {}
        # Subjects that are found only by asking for deleted ones too.
        self.deleted = set()
        self.requests = []
        self.fault = lambda path, body: None
        self.closing = threading.Event()
        self._authorization = login and "Basic " + base64.b64encode(":".join(login).encode()).decode()
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.registry = self
        self._server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://{HOST}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema, **more):
        """Registers an Avro schema's structure, or any schema's text, and returns its id."""
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema), **more}
        with self._lock:
            if entry not in self.schemas:
                self.schemas.append(entry)
            schema_id = self.schemas.index(entry) + 1
            if schema_id not in self.subjects.setdefault(subject, []):
                self.subjects[subject].append(schema_id)
        return schema_id

    def answer(self, path, body, authorization):
        with self._lock:
            self.requests.append(path)
            if authorization != self._authorization:
                return 401, {"error_code": 401, "message": f"Refused: {authorization}"}
            if fault := self.fault(path, body):
                return None if fault == "hang" else fault
            return self._route(*path.partition("?")[::2], body)

    def _route(self, path, query, body):
        if match := re.fullmatch(r"/schemas/(ids|guids)/(.+)", path):
            number = int(match[2]) if match[1] == "ids" else uuid.UUID(match[2]).int
            if 0 < number <= len(self.schemas):
                return 200, self.schemas[number - 1]
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if match := re.fullmatch(r"/subjects/([^/]+)/versions(?:/(\w+))?", path):
            subject = unquote(match[1])
            if body:
                return 200, {"id": self.add(subject, **json.loads(body))}
            if subject not in self.subjects or (subject in self.deleted and "deleted=true" not in query):
                return 404, {"error_code": 40401, "message": "Subject not found"}
            schema_id = self.subjects[subject][-1 if match[2] == "latest" else int(match[2]) - 1]
            return 200, {"id": schema_id, **self.schemas[schema_id - 1]}
        if match := re.fullmatch(r"/subjects/([^/]+)", path):
            subject = unquote(match[1])
            schema_id = self.schemas.index(json.loads(body)) + 1
            found = {
                "subject": subject,
                "id": schema_id,
                "version": self.subjects[subject].index(schema_id) + 1,
            }
            return 200, found | self.schemas[schema_id - 1]
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
