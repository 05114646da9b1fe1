"""The OpenAPI document, made from the table of routes and the models that validate requests."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaMode

from elman.version import VERSION
from elman.web.http.access import Permission
from elman.web.http.models import Error, Model
from elman.web.http.route import Route
from elman.web.probes import Readiness

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/"
_TEXT = {"text/plain": {"schema": {"type": "string"}}}
_ERRORS = {
    400: "The request does not parse. In plain text if it is not HTTP, or a line of it is above 8,190 bytes",
    401: "The token is wrong, or one is needed",
    403: "The token's role, the Host or the Origin is not allowed",
    404: "No such topic, partition, node or exemption",
    409: "It conflicts with the topic's state or the policy",
    413: "The body is too large",
    415: "The body is not JSON",
    429: "Too many writes or failed logins; see Retry-After",
    500: "A fault in elman",
    502: "Kafka or another node did not answer",
    503: "The node is not ready, or its audit log cannot be written",
}


class Document(Model):
    openapi: str
    info: Schema
    paths: Schema
    components: Schema


def document_of(routes: Sequence[Route]) -> Schema:
    paths = _probes()
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "elman admin API", "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": _schemas(routes),
            "responses": {
                f"Error{status}": {
                    "description": words,
                    "content": _json(Error) | (_TEXT if status == 400 else {}),
                }
                for status, words in _ERRORS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas(routes: Sequence[Route]) -> Schema:
    """The schemas of all bodies and answers, each under its title."""
    modes: dict[type, JsonSchemaMode] = {route.body: "validation" for route in routes if route.body}
    answers = [Error, Readiness, *(route.answer for route in routes if route.answer)]
    modes |= dict.fromkeys(answers, "serialization")
    _, found = TypeAdapter.json_schemas([(kind, mode, TypeAdapter(kind)) for kind, mode in modes.items()])
    text = json.dumps(list(found["$defs"].values()))
    for class_name, schema in found["$defs"].items():
        text = text.replace(f'"#/$defs/{class_name}"', f'"{_REFERENCE}{schema["title"]}"')
    schemas = {schema["title"]: schema for schema in json.loads(text)}
    for schema in schemas.values():
        for always_present in schema.get("required", ()):
            schema["properties"][always_present].pop("default", None)
    return dict(sorted(schemas.items()))


def _operation(route: Route) -> Schema:
    answer = {"description": route.summary, "content": _json(route.answer) if route.answer else _TEXT}
    statuses = [status for status in _ERRORS if route.body or status not in (413, 415)]
    errors = {str(status): {"$ref": f"#/components/responses/Error{status}"} for status in statuses}
    operation: Schema = {
        "operationId": to_camel(route.handler.__name__),
        "summary": route.summary,
        "security": [{"token": []}, *[{}] * (route.need is Permission.READ)],
        "x-needs": route.need.value,
        "parameters": _parameters(route),
        "responses": {str(route.status): answer, **errors},
    }
    if route.body:
        required = any(field.is_required() for field in route.body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _json(route.body)}
    return operation


def _parameters(route: Route) -> list[Schema]:
    whole = route.params.model_json_schema()

    def plain(schema: Schema) -> Schema:
        """A query has no null, and the words of an enum stand where they are used."""
        choices = [one for one in schema.get("anyOf", [schema]) if one.get("type") != "null"]
        choices = [
            whole["$defs"][one["$ref"].rpartition("/")[2]] if "$ref" in one else one for one in choices
        ]
        merged = choices[0] if len(choices) == 1 else {"anyOf": choices}
        return {key: value for key, value in merged.items() if key not in ("title", "description")}

    return [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in route.path else "query",
            "required": name in whole.get("required", ()),
            "schema": plain(schema),
        }
        | ({"description": schema["description"]} if "description" in schema else {})
        for name, schema in whole["properties"].items()
    ]


def _probes() -> Schema:
    def probe(name: str, summary: str, content: Schema, *statuses: str) -> Schema:
        responses = {status: {"description": summary, "content": content} for status in statuses}
        return {"get": {"operationId": name, "summary": summary, "security": [], "responses": responses}}

    return {
        "/health": probe("getHealth", "`ok` while the process runs", _TEXT, "200"),
        "/ready": probe("getReady", "Whether the node can do its work", _json(Readiness), "200", "503"),
        "/metrics": probe("getMetrics", "This node's metrics, for Prometheus", _TEXT, "200"),
    }


def _json(kind: type) -> Schema:
    name = vars(kind).get("schema_name", kind.__name__)
    return {"application/json": {"schema": {"$ref": _REFERENCE + name}}}
