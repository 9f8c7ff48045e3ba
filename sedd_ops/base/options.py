"""Checking settings and options, with the first fault as one sentence."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sedd_ops.base.errors import SeddError

Checked = TypeVar("Checked", bound=BaseModel)


def checked(kind: type[Checked], values: Mapping[str, Any], origin: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A mistyped key also leaves the right one missing; the typo is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        setting = ".".join(map(str, fault["loc"])) or "the options"
        if fault["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(fault["loc"][-1]), _setting_names(kind), 1)
            remedy = f"did you mean {close[0]}?" if close else "remove it."
            raise SeddError(f"{origin}: {setting} is not a setting; {remedy}") from None
        cause = re.sub(r"^(Value error, |Input )", "", fault["msg"]).rstrip(".")
        raise SeddError(f"{origin}: correct {setting}: {cause[0].lower()}{cause[1:]}.") from None


def _setting_names(kind: type[BaseModel]) -> list[str]:
    schema = kind.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    return [name for table in tables for name in table.get("properties", {})]
