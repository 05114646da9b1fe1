"""A client of the admin API, and the daemons and nodes that it is pointed at."""

import asyncio
import contextlib
import threading
from functools import cache
from urllib.parse import urlencode

import jsonschema_rs
from aiohttp import web

from elman.config.load import load_config
from elman.demo.server import HOST
from elman.node.node import Node
from elman.web.app import add_admin
from elman.web.routes import ROUTES, document
from elman.workspace.workspace import Workspace
from tests.rigs.processes.command import Elman
from tests.rigs.processes.daemon import Daemon

ROLES = {"ops": "write", "eager": "write", "viewer": "read"}
SECRETS = {name: f"secret-of-{name}-0123456789" for name in ROLES}
READS = [route for route in ROUTES if route.method == "GET"]
WRITES = [route for route in ROUTES if route.method != "GET"]
APART = "[elman]\nlanes=none\ngroup=apart\nnode_id=apart\n[rule:none]\ntopics=no-such-topic\n"
"""For a daemon that leaves the shared one's topics and group alone."""


def bearer(token):
    return {"Authorization": f"Bearer {SECRETS.get(token, token)}"}


def with_tokens(elman, text=""):
    """Writes the installation's config file. Returns its path."""
    for name, role in ROLES.items():
        file = elman.config(SECRETS[name] + "\n", f"{name}.token")
        file.chmod(0o600)
        text += f"\n[token:{name}]\nrole={role}\nfile={file}\n"
    return elman.config(text)


def path_of(route, name="no-such-topic", node="no-such-node"):
    return route.path.format(name=name, index=0, id=node)


def _route_for(method, path):
    parts = path.partition("?")[0].split("/")
    for route in ROUTES:
        own = route.path.split("/")
        if (route.method, len(own)) == (method, len(parts)) and all(
            mine == theirs or mine.startswith("{") for mine, theirs in zip(own, parts, strict=True)
        ):
            return route
    raise AssertionError(f"{method} {path} succeeded, but is not in the table of routes")


class Client:
    """It holds every answer to the model that the OpenAPI document gives for it.

    Keywords are the query. A call returns the JSON, or the message if the `expect`ed status is an error.
    """

    def __init__(self, daemon, token="ops", headers=None):
        self.daemon = daemon
        self._headers = (bearer(token) if token else {}) | (headers or {})

    def using(self, token="ops", **headers):
        return Client(self.daemon, token, {key.replace("_", "-"): value for key, value in headers.items()})

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, **query):
        return self.call("POST", path, body, **query)

    def patch(self, path, body, **query):
        return self.call("PATCH", path, body, **query)

    def delete(self, path, **query):
        return self.call("DELETE", path, **query)

    def send(self, method, path, body=None):
        return self.daemon.request(method, path, body, self._headers)

    def call(self, method, path, body=None, *, expect=None, **query):
        __tracebackhide__ = True
        answer = self.send(method, path + f"?{urlencode(query)}" * bool(query), body)
        said = f"{method} {path}: {answer.status} {answer.text[:1000]}"
        assert answer.headers["Cache-Control"] == "no-store", said
        if expect:
            assert (answer.status, answer.headers.get_content_type()) == (expect, "application/json"), said
            assert list(answer.json) == ["error"], said
            return answer.json["error"]
        route = _route_for(method, path)
        assert answer.status == route.status, said
        if route.answer is None:
            return answer.text
        _validator_of(route).validate(answer.json)
        return answer.json

    def pages(self, path, **query):
        page = self.get(path, **query)
        yield page["items"]
        while page["next"]:
            page = self.get(path, **query, cursor=page["next"])
            yield page["items"]

    def every(self, path, field, **query):
        return [item[field] for page in self.pages(path, **query) for item in page]


@cache
def _validator_of(route):
    """Checks an answer against what the OpenAPI document says of the route."""
    answer = document().paths[route.path][route.method.lower()]["responses"][str(route.status)]
    schema = answer["content"]["application/json"]["schema"]
    return jsonschema_rs.validator_for(schema | {"components": document().components})


def node_on(admin, folder, text=""):
    """Not started, and with the tokens. `folder` takes its files."""
    config = load_config(
        [with_tokens(Elman(folder), f"[elman]\nstate_dir={folder / 'state'}\n{text}")], environ={}
    )
    return Node(Workspace(admin, config, principal="elman", node="inside"))


class Served:
    """A node's admin listener inside the test's own process, for the in-memory cluster."""

    request = Daemon.request

    def __init__(self, port):
        self.port, self.url = port, f"http://{HOST}:{port}"

    def _fail_if_ended(self):
        """It cannot end before the test does."""


@contextlib.contextmanager
def serving(make_node, limits=None):
    """`make_node` is async. The loop has a thread of its own, so that a blocking client can be used."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result(60)

    async def start():
        node, app = await make_node(), web.Application()
        await node.sweep_loop.run()
        add_admin(app, node, limits)
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, HOST, 0).start()
        return runner

    try:
        runner = run(start())
        try:
            yield Served(runner.addresses[0][1])
        finally:
            run(runner.cleanup())
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
