"""Turns every failure into an `{"error": ...}` answer with a fitting status."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.shapes import Shape
from elman.storage.folder import StateError
from elman.topics.errors import Conflict, Invalid, NeedsConsent, NoSuchExemption, NotFound, Remedy

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_MAX_QUOTED_PATH = 300
_KAFKA_STATUSES = {
    "BATCH_TOO_LARGE": 409,
    "INVALID_CONFIG": 400,
    "INVALID_REQUEST": 400,
    "INVALID_REPLICA_ASSIGNMENT": 400,
    "INVALID_REPLICATION_FACTOR": 400,
    "INVALID_PARTITIONS": 409,
    "INVALID_TOPIC_EXCEPTION": 409,  # The name is valid, so it must collide with another topic's.
    "OFFSET_OUT_OF_RANGE": 409,
    "POLICY_VIOLATION": 409,
    "REASSIGNMENT_IN_PROGRESS": 409,
    "TOPIC_ALREADY_EXISTS": 409,
}
_REMEDIES = {
    Remedy.EXEMPT: "To keep it for a while, add exemptForMs",
    Remedy.ACCEPT_LOSS: "Accept the loss with acceptLoss to go ahead",
    Remedy.ACCEPT_DELETION: "It cannot be undone; accept the loss with acceptLoss to go ahead",
    Remedy.LIST_EXEMPTIONS: "it may have ended already",
}

log = logging.getLogger("elman")


@dataclass(frozen=True)
class Error(Shape):
    error: str


class HttpError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


def http_error_for(error: Exception) -> HttpError | None:
    """Returns None for an unexpected error, which is a fault in elman."""
    match error:
        case HttpError():
            return error
        case Invalid():
            return HttpError(400, str(error))
        case NoSuchExemption():
            return HttpError(404, error.message_with(_REMEDIES[error.remedy]))
        case NotFound() | UnknownTopic():
            return HttpError(404, str(error))
        case NeedsConsent():
            return HttpError(409, error.message_with(_REMEDIES[error.remedy]))
        case Conflict():
            return HttpError(409, str(error))
        case KafkaError():
            advice = ". The change may have been made; look before you try again" if error.sent else ""
            return HttpError(_KAFKA_STATUSES.get(error.name, 502), f"{error}{advice}")
        case StateError():
            return HttpError(503, str(error))
    return None


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        failure = _from_router(request, error)
    except web.HTTPException:
        raise
    except Exception as error:
        if (known := http_error_for(error)) is None:
            path = request.path[:_MAX_QUOTED_PATH]
            log.exception("A fault in elman, answering %s %r", request.method, path)
        failure = known or HttpError(500, "a fault in elman; this node's log has the details")
    body = Error(str(failure)).to_json()
    return web.json_response(body, status=failure.status, headers={**HEADERS, **failure.headers})


def _from_router(request: web.Request, error: web.HTTPError) -> HttpError:
    path = request.path[:_MAX_QUOTED_PATH]
    if isinstance(error, web.HTTPMethodNotAllowed):
        allowed = ", ".join(sorted(error.allowed_methods))
        return HttpError(405, f"{path} takes {allowed}, not {request.method}", {"Allow": allowed})
    if isinstance(error, web.HTTPNotFound):
        return HttpError(404, f"there is no route {path}; /admin/openapi.json on admin_address lists them")
    return HttpError(error.status, error.reason)
