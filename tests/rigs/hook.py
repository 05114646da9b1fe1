"""A web server on loopback that takes notifications, and can refuse them or hang."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from elman.demo.server import HOST

SECRET = "s3cr3t-T0KEN"
HANG = "hang"


class Hook:
    def __init__(self):
        self.answer = (200, {})
        """The status and the headers of the next answers, or HANG."""
        self.bodies = []
        """Those of the requests that were answered with success."""
        self.tries = []
        """The time and the path of every request."""
        self._closing = threading.Event()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, answer = self.rfile.read(int(self.headers["Content-Length"])), hook.answer
                hook.tries.append((time.monotonic(), self.path))
                if answer == HANG:
                    hook._closing.wait()
                    return
                if answer[0] < 300:
                    hook.bodies.append(json.loads(body))
                self.send_response(answer[0])
                for header in {"Content-Length": "0", **answer[1]}.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.address = f"{HOST}:{self._server.server_port}"
        self.url = f"http://{self.address}/hook/{SECRET}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def counts(self):
        """How many lines of each action the messages have told of, in all."""
        total = {}
        for body in self.bodies:
            for action, number in body["counts"].items():
                total[action] = total.get(action, 0) + number
        return total

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
