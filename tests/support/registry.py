"""A schema registry in a thread, for faults and for what Apicurio does not offer."""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from sandboxlib.system import HOST
from support.schemas import ProtoFile

NO_PAGE = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
NO_SUBJECT = 404, {"error_code": 40401, "message": "Subject not found"}
NO_SCHEMA = 404, {"error_code": 40403, "message": "Schema not found"}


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
        if 300 <= status < 400:
            self.send_header("Location", content["location"])
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _split(subject):
    """The context, as ":.name:" or empty for the default one, and the rest."""
    context, name = re.fullmatch(r"(:\.[^:]*:)?(.*)", subject, re.DOTALL).groups("")
    return context.removeprefix(":.:"), name


class FakeRegistry:
    """Answers as Confluent's does. `fault(path, body)` may give a (status, content) instead, or "hang".

    `login` is a name with a password, or a bearer token. `clients` is the authority of clients' certificates.
    """

    def __init__(self, certificate=None, login=None, clients=None):
        # Those of the default context, in the order of their ids
        self.schemas = []
        self.contexts = {}
        self.subjects = {}
        # Subjects that are found only by asking for deleted ones too.
        self.deleted = set()
        # Subjects that the login has no right to.
        self.forbidden = set()
        # What the registry's settings give each schema that a client registers.
        self.default_rules = None
        # Older releases do not say under which subject they found an id.
        self.names_subjects = True
        self.requests = []
        self.fault = lambda path, body: None
        self.closing = threading.Event()
        if isinstance(login, tuple):
            self._authorization = "Basic " + base64.b64encode(":".join(login).encode()).decode()
        else:
            self._authorization = login and f"Bearer {login}"
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.registry = self
        self._server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if clients:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(clients)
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
            schemas = self._schemas_beside(subject)
            if entry not in schemas:
                schemas.append(entry)
            schema_id = schemas.index(entry) + 1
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
            path, _, query = path.partition("?")
            return self._route(path, dict(parse_qsl(query)), body)

    def _schemas_beside(self, subject):
        context, _ = _split(subject)
        return self.contexts.setdefault(context, []) if context else self.schemas

    def _route(self, path, query, body):
        context = ""
        if match := re.fullmatch(r"/contexts/(\.[^/]+)(/.+)", path):
            context, path = f":{match[1]}:", match[2]

        def qualified(subject):
            return subject if subject.startswith(":.") else context + subject

        if path == "/contexts":
            return 200, [".", *(name.strip(":") for name in self.contexts)]
        if match := re.fullmatch(r"/schemas/guids/(.+)", path):
            return self._by_id(uuid.UUID(match[1]).int, {"subject": ""}, False)
        if match := re.fullmatch(r"/schemas/ids/(\d+)(/versions)?", path):
            subject = qualified(query.get("subject", ""))
            return self._by_id(int(match[1]), query | {"subject": subject}, bool(match[2]))
        if match := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\w+))?", path):
            subject = "".join(_split(qualified(unquote(match[1]))))
            if subject in self.forbidden:
                return self._refusal()
            if not body:
                return self._version(subject, match[3], query.get("deleted") == "true")
            if match[2]:
                return self._register(subject, json.loads(body))
            schema_id = self._schemas_beside(subject).index(json.loads(body)) + 1
            return self._version(subject, self.subjects[subject].index(schema_id) + 1, False)
        return NO_PAGE

    def _refusal(self):
        return 403, {"error_code": 40301, "message": "User is denied operation Read on Subject"}

    def _holders(self, schema_id, context):
        return [s for s, ids in self.subjects.items() if schema_id in ids and _split(s)[0] == context]

    def _by_id(self, schema_id, query, wants_versions):
        if query["subject"] in self.forbidden:
            return self._refusal()
        context, name = _split(query["subject"])
        places = [context] if context else ["", *self.contexts]
        if query["subject"].startswith(":.:"):
            # Its subjects are stored without that prefix, so only the other contexts' match.
            places.remove("")
        found = [c + name for c in places if schema_id in self.subjects.get(c + name, ())]
        if not found and context and name:
            return NO_SCHEMA
        context = _split(found[0])[0] if found else context
        schemas, holders = self._schemas_beside(context), self._holders(schema_id, context)
        if not 0 < schema_id <= len(schemas):
            return NO_SCHEMA
        if wants_versions:
            return 200, [{"subject": s, "version": self.subjects[s].index(schema_id) + 1} for s in holders]
        named = self.names_subjects and query["subject"] and holders
        return 200, schemas[schema_id - 1] | ({"subject": (found or holders)[0]} if named else {})

    def _version(self, subject, version, wants_deleted):
        if subject not in self.subjects or (subject in self.deleted and not wants_deleted):
            return NO_SUBJECT
        ids = self.subjects[subject]
        version = len(ids) if version == "latest" else int(version)
        found = {"subject": subject, "version": version, "id": ids[version - 1]}
        return 200, found | self._schemas_beside(subject)[found["id"] - 1]

    def _register(self, subject, entry):
        rules = self._version(subject, "latest", False)[1].get("ruleSet") or self.default_rules
        return 200, {"id": self.add(subject, **({"ruleSet": rules} if rules else {}) | entry)}


class FakeKarapace(FakeRegistry):
    """It has no contexts, and says "not found" for want of rights."""

    def _route(self, path, query, body):
        return NO_PAGE if path.startswith("/contexts") else super()._route(path, query, body)

    def _refusal(self):
        return NO_SUBJECT

    def _by_id(self, schema_id, query, wants_versions):
        if self.forbidden.issuperset(self._holders(schema_id, "")):
            return NO_SCHEMA
        status, content = super()._by_id(schema_id, {"subject": ""}, wants_versions)
        if query.get("format") and content.get("schemaType") == "PROTOBUF":
            content["schema"] = _compile_as_karapace(content["schema"])
        return status, content


def _compile_as_karapace(text):
    """A map's field keeps the name of its type as it was spelled, and gets no type for its entries."""
    file = FileDescriptorProto.FromString(base64.b64decode(ProtoFile(text).descriptor))
    for message in file.message_type:
        for entry in [nested for nested in message.nested_type if nested.options.map_entry]:
            message.nested_type.remove(entry)
            for field in message.field:
                if field.type_name.endswith(entry.name):
                    field.type_name = "map<string, string>"
    return base64.b64encode(file.SerializeToString()).decode()
