"""A request's path, query and body as models, or a 400 that names each thing that is wrong."""

from typing import TypeVar

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import ValidationError
from pydantic_core import ErrorDetails, from_json

from elman.config.sizes import format_size
from elman.topics.errors import Invalid
from elman.web.http.errors import HttpError
from elman.web.http.models import Model

M = TypeVar("M", bound=Model)

MAX_PROBLEMS = 10


def read_params(request: web.Request, model: type[M]) -> M:
    known = [name for name in _names(model) if name not in request.match_info]
    query = request.query
    if unknown := [name for name in dict.fromkeys(query) if name not in known]:
        raise Invalid(_unknown("query parameter", unknown, known))
    if twice := [name for name in known if len(query.getall(name, ())) > 1]:
        raise Invalid(f"{twice[0]}: it is given more than once")
    given = {**query, **request.match_info}
    params = _validated(model, given)
    # pydantic would also take 1.000, for 1, and any of a dozen words for consent.
    for name, value in params.model_dump(by_alias=True, exclude_unset=True).items():
        if isinstance(value, bool):
            if given[name] not in ("true", "false"):
                raise Invalid(f"{name}: it should be true or false")
        elif isinstance(value, int) and not given[name].isdigit():
            raise Invalid(f"{name}: it should be plain digits")
    return params


async def read_body(request: web.Request, model: type[M], most_bytes: int) -> M:
    """No body is an empty object. A form can send no JSON type, which keeps other sites' pages out."""
    if request.body_exists and request.content_type != "application/json":
        raise HttpError(415, "the body must be JSON, sent with `Content-Type: application/json`")
    body = bytearray()
    try:
        while len(body) <= most_bytes and (chunk := await request.content.read(most_bytes)):
            body += chunk
    except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise Invalid("the body is cut short, or is not encoded as its headers say") from None
    if len(body) > most_bytes:
        raise HttpError(413, f"the body is above the limit of {format_size(most_bytes)}")
    try:
        fields = from_json(body or b"{}")
    except ValueError as error:
        raise Invalid(f"the body is not JSON: {error}") from None
    known = _names(model)
    if isinstance(fields, dict) and (unknown := [name for name in fields if name not in known]):
        raise Invalid(_unknown("field", unknown, known))
    return _validated(model, fields)


def _names(model: type[Model]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _unknown(kind: str, unknown: list[str], known: list[str]) -> str:
    named = ", ".join(repr(name[:100]) for name in unknown[:MAX_PROBLEMS])
    return f"unknown {kind} {named}; this route takes {', '.join(known) or 'none'}"


def _validated(model: type[M], fields: object) -> M:
    """Its error never quotes a value, which may be a secret."""
    problems: dict[str, list[str]] = {}
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        for detail in error.errors(include_input=False, include_url=False):
            problems.setdefault(_place(detail), []).append(_problem(detail))
    said = [f"{place}: {', or '.join(dict.fromkeys(words))}" for place, words in problems.items()]
    raise Invalid("; ".join(said[:MAX_PROBLEMS]))


def _place(detail: ErrorDetails) -> str:
    """A field, and the key or index within it. What follows those only names a member of a union."""
    field, *within = detail["loc"] or ("the body",)
    inner = within[:1] if within and (isinstance(within[0], int) or field == "configs") else []
    if field == "shown":
        inner = within
    return f"{field}" + "".join(f"[{str(part)[:100]}]" for part in inner)


def _problem(detail: ErrorDetails) -> str:
    if detail["loc"][:1] == ("configs",) and len(detail["loc"]) > 2:
        return "it should be a string, a number or a boolean"
    words = {"missing": "it is required", "model_type": "it should be a JSON object"}.get(detail["type"])
    return words or detail["msg"].replace("Input should", "it should").replace("String should", "it should")
