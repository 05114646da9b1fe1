"""A reverse proxy that serves a daemon under a folder, and rewrites Host as nginx does by default."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from elman.demo.server import HOST

FOLDER = "/tools/elman"


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        if not self.path.startswith(f"{FOLDER}/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with contextlib.closing(http.client.HTTPConnection(HOST, self.server.upstream)) as link:
            try:
                link.request(self.command, self.path.removeprefix(FOLDER), body, headers)
                answer = link.getresponse()
                content = answer.read()
            except OSError:
                return self.send_error(502)
        self.send_response_only(answer.status)
        for header in answer.getheaders():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(OSError):
            return self.wfile.write(content)

    do_GET = do_POST = do_DELETE = forward  # noqa: N815

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def reverse_proxy(upstream_port):
    """Gives the proxy's port."""
    with _Server((HOST, 0), _Forward) as server:
        server.upstream = upstream_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
