"""Builds the OpenAPI document from the routes, their requests' models and their answers' shapes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaMode

from elman.shapes import Shape
from elman.version import VERSION
from elman.web.http.access import Permission
from elman.web.http.errors import Error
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


@dataclass(frozen=True)
class Document(Shape):
    openapi: str
    info: Schema
    paths: Schema
    components: Schema


def document_of(routes: Sequence[Route]) -> Document:
    paths = _probes()
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    components = {
        "schemas": _schemas(routes),
        "responses": {f"Error{status}": _error_response(status) for status in _ERRORS},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return Document("3.1.0", {"title": "elman admin API", "version": VERSION}, paths, components)


def _error_response(status: int) -> Schema:
    content = _json(Error) | _TEXT if status == 400 else _json(Error)
    return {"description": _ERRORS[status], "content": content}


def _schemas(routes: Sequence[Route]) -> Schema:
    """The schemas of all bodies and answers, each under its title."""
    modes: dict[type, JsonSchemaMode] = {route.body: "validation" for route in routes if route.body}
    answers = [Error, Readiness, *(route.answer for route in routes if route.answer)]
    modes |= dict.fromkeys(answers, "serialization")
    _, found = TypeAdapter.json_schemas([(kind, mode, TypeAdapter(kind)) for kind, mode in modes.items()])
    # pydantic names a definition after its class, but the document names it after its `schema_name`.
    text = json.dumps(list(found["$defs"].values()))
    for class_name, schema in found["$defs"].items():
        text = text.replace(f'"#/$defs/{class_name}"', f'"{_REFERENCE}{schema["title"]}"')
    schemas = {schema["title"]: schema for schema in json.loads(text)}
    for schema in schemas.values():
        for always_present in schema.get("required", ()):
            schema["properties"][always_present].pop("default", None)
    return dict(sorted(schemas.items()))


def _operation(route: Route) -> Schema:
    content = _json(route.answer) if route.answer else {route.content_type: {"schema": {"type": "string"}}}
    answer = {"description": route.summary, "content": content}
    statuses = [status for status in _ERRORS if route.body or status not in (413, 415)]
    errors = {str(status): {"$ref": f"#/components/responses/Error{status}"} for status in statuses}
    security: list[Schema] = [{"token": []}]
    if route.permission is Permission.READ:
        security.append({})  # In OpenAPI, an empty requirement makes the token optional.
    operation: Schema = {
        "operationId": to_camel(route.handler.__name__),
        "summary": route.summary,
        "security": security,
        "x-needs": route.permission.value,
        "parameters": _parameters(route),
        "responses": {str(route.status): answer, **errors},
    }
    if route.body:
        required = any(field.is_required() for field in route.body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _json(route.body)}
    return operation


def _parameters(route: Route) -> list[Schema]:
    model = route.params.model_json_schema()
    parameters = []
    for name, schema in model["properties"].items():
        parameter = {
            "name": name,
            "in": "path" if f"{{{name}}}" in route.path else "query",
            "required": name in model.get("required", ()),
            "schema": _parameter_schema(schema, model.get("$defs", {})),
        }
        if "description" in schema:
            parameter["description"] = schema["description"]
        parameters.append(parameter)
    return parameters


def _parameter_schema(schema: Schema, definitions: Schema) -> Schema:
    """Drop null, which a query cannot express, and put each enum's values in place of its reference."""
    choices = []
    for choice in schema.get("anyOf", [schema]):
        if "$ref" in choice:
            choices.append(definitions[choice["$ref"].rpartition("/")[2]])
        elif choice.get("type") != "null":
            choices.append(choice)
    merged = choices[0] if len(choices) == 1 else {"anyOf": choices}
    return {key: value for key, value in merged.items() if key not in ("title", "description")}


def _probes() -> Schema:
    def probe(name: str, summary: str, content: Schema, *statuses: str) -> Schema:
        responses = {status: {"description": summary, "content": content} for status in statuses}
        return {"get": {"operationId": name, "summary": summary, "security": [], "responses": responses}}

    return {
        "/health": probe("getHealth", "`ok` while the process runs", _TEXT, "200"),
        "/live": probe("getLive", "`ok` unless the sweep is stuck", _TEXT, "200", "503"),
        "/ready": probe("getReady", "Whether the node can do its work", _json(Readiness), "200", "503"),
        "/metrics": probe("getMetrics", "This node's metrics, for Prometheus", _TEXT, "200"),
    }


def _json(kind: type) -> Schema:
    name = vars(kind).get("schema_name", kind.__name__)
    return {"application/json": {"schema": {"$ref": _REFERENCE + name}}}
