"""Turns bodies and query strings into schemas, or into an error for each bad item."""

from typing import Generic, TypeVar
from urllib.parse import parse_qsl

import msgspec
from pydantic_core import from_json

from bidshade.core.schemas import MOST_ITEMS, TOO_MANY, BadInput

Item = TypeVar("Item", bound=msgspec.Struct)
MOST_PARAMETERS = 200
LONGEST_ERROR = 300
MACROS = ("loss_reason", "min_to_win")  # an exchange leaves these empty to say "unknown"


class Parser(Generic[Item]):
    def __init__(self, schema: type[Item]) -> None:
        self._schema = schema
        one_or_many = schema | list[schema]  # type: ignore[valid-type]
        self._decode = msgspec.json.Decoder(one_or_many, strict=False).decode

    def body(self, body: bytes) -> Item | list[Item | BadInput]:
        try:
            parsed: Item | list[Item | BadInput] = self._decode(body)
        except (ValueError, RecursionError):
            return self._body_with_errors(body)
        if type(parsed) is list and len(parsed) > MOST_ITEMS:
            raise BadInput(TOO_MANY, 413)
        return parsed

    def query(self, query: bytes) -> Item | None:
        """None if the query names no ticket. Unknown and empty parameters are ignored."""
        try:
            pairs = parse_qsl(query.decode("latin-1"), True, max_num_fields=MOST_PARAMETERS)
        except ValueError:
            raise BadInput(f"a query may have at most {MOST_PARAMETERS} parameters", 414) from None
        known = self._schema.__struct_fields__
        fields = {name: text for name, text in pairs if name in known and (text or name in MACROS)}
        return self.item(fields) if "ticket" in fields else None

    def item(self, fields: object) -> Item:
        try:
            return msgspec.convert(fields, self._schema, strict=False)
        except ValueError as error:
            problem, at, field = str(error).rpartition(" - at ")
            raise BadInput(problem[:LONGEST_ERROR] + at + field[:LONGEST_ERROR]) from None

    def _body_with_errors(self, body: bytes) -> Item | list[Item | BadInput]:
        """A slower reader that takes NaN, so that it can be blamed on its own field and item."""
        try:
            given = from_json(body)
        except ValueError as error:
            raise BadInput(f"the body is not JSON: {error}", 400) from None
        if not isinstance(given, list):
            return self.item(given)
        if len(given) > MOST_ITEMS:
            raise BadInput(TOO_MANY, 413)
        items: list[Item | BadInput] = []
        for fields in given:
            try:
                items.append(self.item(fields))
            except BadInput as error:
                items.append(error.with_traceback(None))
        return items
