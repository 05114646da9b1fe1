"""Serves the console's static files. They hold no data about the cluster, so they need no token."""

import hashlib
from collections.abc import Awaitable, Callable, Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

from aiohttp import web

CONTENT_SECURITY_POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        # With no Trusted Types policy allowed, the browser itself refuses to parse any string as markup.
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    )
)
HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""These are listed here because the answers of `mimetypes` depend on the host."""


def add_console(app: web.Application) -> None:
    """Add `/` and `/static/...`. Each file has its own route, so no request can name a path on disk.

    The files are read once, here, so that an upgrade on disk does not pair a new console with the old API.
    """
    for name, file in _walk(files("elman.web") / "static"):
        if content_type := _TYPES.get(name.suffix):
            path = "/" if name == PurePosixPath("index.html") else f"/static/{name}"
            app.router.add_get(path, _file_handler(file.read_bytes(), content_type))


def _walk(folder: Traversable) -> Iterator[tuple[PurePosixPath, Traversable]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from ((entry.name / name, file) for name, file in _walk(entry))
        else:
            yield PurePosixPath(entry.name), entry


def _file_handler(body: bytes, content_type: str) -> Callable[[web.Request], Awaitable[web.Response]]:
    tag = hashlib.sha256(body).hexdigest()[:16]
    headers = HEADERS | {"ETag": f'"{tag}"'}

    async def serve(request: web.Request) -> web.Response:
        if any(known.value == tag for known in request.if_none_match or ()):
            return web.Response(status=304, headers=headers)
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)

    return serve
