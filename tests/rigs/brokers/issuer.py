"""An OAuth server on loopback. It gives signed tokens for client credentials, and shows its public key."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from elman.demo.server import HOST

HANG = "hang"
NAME = "https://issuer.elman.test"


class Issuer:
    """The secret of each client is `secret-of-<client>`."""

    def __init__(self, certificate=None):
        """With a certificate and its key, it speaks TLS."""
        self._key = rsa.generate_private_key(65537, 2048)
        self._closing = threading.Event()
        self.reset()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self._send(200, issuer._public_keys())

            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                issuer.requests.append(form | {"path": self.path})
                if issuer.answer == HANG:
                    issuer._closing.wait()
                else:
                    self._send(*(issuer.answer or issuer._grant(self.headers["Authorization"], form)))

            def _send(self, status, document, headers=None):
                body = document if isinstance(document, bytes) else json.dumps(document).encode()
                self.send_response(status)
                for header in {"Content-Length": len(body), **(headers or {})}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        root = f"{'https' if certificate else 'http'}://{HOST}:{self._server.server_port}"
        self.token_url, self.keys_url = f"{root}/token", f"{root}/keys"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.requests = []
        """The form of each request for a token, with its `path`."""
        self.answer = None
        """In place of a token: HANG, or a status, a body and maybe headers."""
        self.lifetime, self.audience = 3600, "kafka"

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _grant(self, authorization, form):
        client, _, secret = base64.b64decode(authorization.removeprefix("Basic ")).decode().partition(":")
        if secret != f"secret-of-{client}" or form["grant_type"] != "client_credentials":
            return 401, {"error": "invalid_client", "error_description": f"{secret} is wrong"}
        now = int(time.time())
        claims = {"sub": client, "iss": NAME, "aud": self.audience, "iat": now, "exp": now + self.lifetime}
        parts = {"alg": "RS256", "kid": "1"}, claims | {"jti": str(len(self.requests))}
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        signature = self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        return 200, {"access_token": f"{signed}.{_encoded(signature)}", "expires_in": self.lifetime}

    def _public_keys(self):
        numbers = self._key.public_key().public_numbers()
        n, e = (
            _encoded(number.to_bytes((number.bit_length() + 7) // 8)) for number in (numbers.n, numbers.e)
        )
        return {"keys": [{"kty": "RSA", "kid": "1", "use": "sig", "alg": "RS256", "n": n, "e": e}]}


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
