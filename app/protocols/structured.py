"""A caption and its tags as the JSON that a client asks for."""

import functools
import itertools
import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

from app.problems import RefusalError
from swincap.captions.answer import Caption, Tag
from swincap.captions.options import MAX_TAGS
from swincap.captions.tags import keywords_of

Schema = dict[str, Any]
Filler = Callable[[Any], Any]

_NUMBER: Schema = {"type": "number"}
_LABEL = {"name": {"type": "string"}, "confidence": _NUMBER, "topicality": _NUMBER}
# PhotoPrism's, which is also the answer where JSON is asked for with no schema.
_LABELS: Schema = {"properties": {"labels": {"type": "array", "items": {"properties": _LABEL}}}}
_LEAST_CONFIDENCE = 0.1
_MOST_STEPS = 200  # in following references, which may form a circle


class Structure:
    """Refuses a schema that it cannot fill, before any photo is captioned."""

    def __init__(self, schema: Schema) -> None:
        self._root, self._steps = schema, itertools.count()
        texts = dict.fromkeys(("caption", "description"), self._caption)
        lists = dict.fromkeys(("tags", "keywords", "labels"), self._tags)
        try:
            names_nothing = set(schema) <= {"type"} and schema.get("type", "object") == "object"
            self._fill = self._object(_LABELS if names_nothing else schema, texts | lists)
        except (AttributeError, TypeError, KeyError, ValueError):
            raise _refusal("it is not a JSON schema that swincap understands") from None

    def text_of(self, result: Caption) -> str:
        return json.dumps(self._fill(result), ensure_ascii=False)

    def _object(
        self, schema: Schema, known: Mapping[str, Callable[[Schema], Filler | None]]
    ) -> Filler:
        schema, fillers = self._resolved(schema), {}
        for name, inner in schema.get("properties", {}).items():
            if (make := known.get(name.lower())) and (filler := make(self._resolved(inner))):
                fillers[name] = filler
        if unknown := [name for name in schema.get("required") or [] if name not in fillers]:
            raise _refusal(f"it requires {str(unknown[0])[:40]!r}, which no model here can give")
        if not fillers:
            raise _refusal("it names nothing that a model here can give")
        return lambda source: {name: filler(source) for name, filler in fillers.items()}

    def _caption(self, schema: Schema) -> Filler | None:
        return (lambda result: result.caption) if _is(schema, "string") else None

    def _tags(self, schema: Schema) -> Filler | None:
        if not _is(schema, "array"):
            return (
                (lambda result: ", ".join(keywords_of(result))) if _is(schema, "string") else None
            )
        items = self._resolved(schema.get("items", {}))
        most = int(max(0, min(schema.get("maxItems", MAX_TAGS), MAX_TAGS)))
        if "properties" not in items:
            if not _is({**items, "enum": None}, "string"):
                return None
            allowed = [*items["enum"]] if "enum" in items else None
            return lambda result: [n for n in keywords_of(result) if not allowed or n in allowed][
                :most
            ]
        numbers = dict.fromkeys(("confidence", "topicality", "score"), _confidence)
        label = self._object(items, {"name": _name, "label": _name, **numbers})
        return lambda result: [label(t) for t in result.tags if t.confidence >= _LEAST_CONFIDENCE][
            :most
        ]

    def _resolved(self, schema: Schema) -> Schema:
        """Past local references and the null of an optional field, and with `allOf` joined."""
        if next(self._steps) > _MOST_STEPS:
            raise ValueError
        own = {k: v for k, v in schema.items() if k not in ("$ref", "anyOf", "oneOf", "allOf")}
        choices = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
        parts = [*schema.get("allOf", []), *[e for e in choices if e.get("type") != "null"][:1]]
        if "$ref" in schema:
            parts.append(
                functools.reduce(operator.getitem, schema["$ref"].split("/")[1:], self._root)
            )
        for part in map(self._resolved, parts):
            if properties := part.get("properties", {}) | own.get("properties", {}):
                own["properties"] = properties
            own = (
                part
                | own
                | {"required": [*(part.get("required") or []), *(own.get("required") or [])]}
            )
        return own


def _name(schema: Schema) -> Callable[[Tag], str] | None:
    return (lambda tag: tag.name) if _is(schema, "string") else None


def _confidence(schema: Schema) -> Callable[[Tag], float] | None:
    return (lambda tag: tag.confidence) if _is(schema, "number") else None


def _is(schema: Schema, kind: str) -> bool:
    """And free: a choice among given values is not something that a caption can make."""
    kinds = schema.get("type", kind)
    return kind in ([kinds] if isinstance(kinds, str) else kinds) and not schema.get("enum")


def _refusal(cause: str) -> RefusalError:
    return RefusalError(
        "bad_request",
        f"The schema cannot be filled: {cause}. The fields that can are caption, description, "
        "tags, keywords and labels.",
    )
