"""An operation of Swagger 2, in the terms of OpenAPI 3."""

from typing import Final

from ptcc.upstream.openapi.bodies import FORM, JSON, MULTIPART
from ptcc.upstream.openapi.document import ApiDocument, Json

_STYLES: Final = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_NOT_SCHEMA: Final = ("name", "in", "required", "collectionFormat")


def upgraded(operation: Json, document: ApiDocument) -> Json:
    """Its `parameters` have been followed, and include those of its path."""
    consumes, produces = (
        operation.get(key) or document.root.get(key) or [JSON] for key in ("consumes", "produces")
    )
    made: Json = operation | {"parameters": [], "responses": {}}
    for parameter in operation["parameters"]:
        if parameter["in"] == "body":
            content = {media: {"schema": parameter.get("schema", {})} for media in consumes}
            made["requestBody"] = parameter | {"content": content}
        elif parameter["in"] != "formData":
            made["parameters"].append(parameter | _style(parameter) | {"schema": _schema(parameter)})
    if fields := {each["name"]: each for each in operation["parameters"] if each["in"] == "formData"}:
        has_file = any(each.get("type") == "file" for each in fields.values())
        media = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM
        required = [name for name, each in fields.items() if each.get("required")]
        schema = {"properties": {name: _schema(each) for name, each in fields.items()}, "required": required}
        encoding = {name: _style(each) for name, each in fields.items()}
        made["requestBody"] = {
            "required": bool(required),
            "content": {media: {"schema": schema, "encoding": encoding}},
        }
    for status, response in operation.get("responses", {}).items():
        if status.startswith("2"):
            schema = document.follow(response).get("schema", {})
            made["responses"][status] = {"content": {media: {"schema": schema} for media in produces}}
    return made


def _schema(parameter: Json) -> Json:
    if parameter.get("type") == "file":
        return {"type": "string", "format": "binary"}
    if "type" not in parameter:
        return dict(parameter.get("schema", {}))
    return {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}


def _style(parameter: Json) -> Json:
    written = parameter.get("collectionFormat", "csv")
    if written in ("csv", "multi"):
        return {"explode": written == "multi"}
    return {"style": _STYLES.get(written, written), "explode": False}
