"""Parses a request's path, query and body into models, or raises an error that names what is wrong."""

from typing import TypeVar

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import ValidationError
from pydantic_core import ErrorDetails, from_json

from elman.config.sizes import format_size
from elman.topics.errors import Invalid
from elman.web.http.errors import HttpError
from elman.web.http.models import PATTERNS_IN_WORDS, Model

M = TypeVar("M", bound=Model)

MAX_PROBLEMS = 10
_MAX_QUOTED_NAME = 100
_PROBLEMS_BY_TYPE = {"missing": "it is required", "model_type": "it should be a JSON object"}


def read_params(request: web.Request, model: type[M]) -> M:
    known = [name for name in _names(model) if name not in request.match_info]
    query = request.query
    if unknown := [name for name in dict.fromkeys(query) if name not in known]:
        raise Invalid(_unknown("query parameter", unknown, known))
    if twice := [name for name in known if len(query.getall(name, ())) > 1]:
        raise Invalid(f"{twice[0]}: it is given more than once")
    given = {**query, **request.match_info}
    params = _validated(model, given)
    # pydantic is too lenient here: it reads "1.000" as 1, and words such as "on" or "y" as true.
    for name, value in params.model_dump(by_alias=True, exclude_unset=True).items():
        if isinstance(value, bool):
            if given[name] not in ("true", "false"):
                raise Invalid(f"{name}: it should be true or false")
        elif isinstance(value, int) and not given[name].isdigit():
            raise Invalid(f"{name}: it should be plain digits")
    return params


async def read_body(request: web.Request, model: type[M], max_bytes: int) -> M:
    """A missing body counts as `{}`. Requiring the JSON content type keeps out other sites' HTML forms."""
    if request.body_exists and request.content_type != "application/json":
        raise HttpError(415, "the body must be JSON, sent with `Content-Type: application/json`")
    body = bytearray()
    try:
        while len(body) <= max_bytes and (chunk := await request.content.read(max_bytes)):
            body += chunk
    except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise Invalid("the body is cut short, or is not encoded as its headers say") from None
    if len(body) > max_bytes:
        raise HttpError(413, f"the body is above the limit of {format_size(max_bytes)}")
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
    named = ", ".join(repr(name[:_MAX_QUOTED_NAME]) for name in unknown[:MAX_PROBLEMS])
    return f"unknown {kind} {named}; this route takes {', '.join(known) or 'none'}"


def _validated(model: type[M], fields: object) -> M:
    """Raises Invalid. The message never quotes a value, since that may be a secret."""
    problems: dict[str, list[str]] = {}
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        for detail in error.errors(include_input=False, include_url=False):
            problems.setdefault(_place(detail), []).append(_problem(detail))
    messages = [f"{place}: {', or '.join(dict.fromkeys(found))}" for place, found in problems.items()]
    raise Invalid("; ".join(messages[:MAX_PROBLEMS]))


def _place(detail: ErrorDetails) -> str:
    """The field that is wrong, with the key or index within it, as in `configs[retention.ms]`."""
    field, *path = detail["loc"] or ("the body",)
    # pydantic ends a location with the union member that it tried. Only `shown` has deeper fields to name.
    if field != "shown":
        has_key = bool(path) and (isinstance(path[0], int) or field == "configs")
        path = path[:1] if has_key else []
    return f"{field}" + "".join(f"[{str(part)[:_MAX_QUOTED_NAME]}]" for part in path)


def _problem(detail: ErrorDetails) -> str:
    if detail["loc"][:1] == ("configs",) and len(detail["loc"]) > 2:
        return "it should be a string, a number or a boolean"
    if detail["type"] == "string_pattern_mismatch":
        return f"it should be {PATTERNS_IN_WORDS[detail['ctx']['pattern']]}"
    if problem := _PROBLEMS_BY_TYPE.get(detail["type"]):
        return problem
    return detail["msg"].replace("Input should", "it should").replace("String should", "it should")
