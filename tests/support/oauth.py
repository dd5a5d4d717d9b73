"""An OAuth 2 token endpoint for the client-credentials grant, which signs real JWTs."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from sandboxlib.system import HOST

AUDIENCE = "kafka"


def _base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer:
    def __init__(self):
        self._key = rsa.generate_private_key(65537, 2048)

    def key_set(self):
        numbers = self._key.public_key().public_numbers()
        n, e = _base64url(numbers.n.to_bytes(256)), _base64url(numbers.e.to_bytes(3))
        return json.dumps({"keys": [{"kty": "RSA", "kid": "only", "alg": "RS256", "n": n, "e": e}]})

    def token(self, subject, seconds):
        now = int(time.time())
        header = {"alg": "RS256", "kid": "only"}
        claims = {"sub": subject, "aud": AUDIENCE, "iat": now, "exp": now + seconds}
        signed = ".".join(_base64url(json.dumps(part).encode()) for part in (header, claims))
        return f"{signed}.{_base64url(self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        credentials = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, secret = map(unquote_plus, credentials.split(":"))
        self.server.requests.append(form)
        status, body = self.server.answer(client, secret, form)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class TokenEndpoint(ThreadingHTTPServer):
    """A test may replace answer(). With a certificate, it speaks HTTPS."""

    def __init__(self, issuer, secrets, seconds=3600, certificate=None):
        super().__init__((HOST, 0), _Handler)
        self._issuer, self._secrets, self._seconds = issuer, secrets, seconds
        self.requests = []
        self.tokens = []
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.server_port}/token"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def answer(self, client, secret, form):
        if form.get("grant_type") != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        if self._secrets.get(client) != secret:
            return 401, {"error": "invalid_client"}
        self.tokens.append(self._issuer.token(client, self._seconds))
        return 200, {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self._seconds}
