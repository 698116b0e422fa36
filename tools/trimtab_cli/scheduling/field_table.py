"""Writes down the fields of Kubernetes' kinds, from the client's models, which are slow to import."""

import json
import re

from kubernetes_asyncio.client import models

from trimtab.api import kinds


def field_table() -> str:
    table: dict[str, dict[str, str]] = {}

    def describe(written: str) -> str:
        if inner := re.fullmatch(r"(?:list\[|dict[(\[]str, )(.*)[)\]]", written, re.IGNORECASE):
            return ("[]" if written.lower().startswith("list") else "{}") + describe(inner[1])
        if (model := getattr(models, written, None)) is None:
            return ""
        if (name := written.removeprefix("V1")) not in table:
            table[name] = {model.attribute_map[field]: describe(each) for field, each in model.openapi_types.items()}
        return name

    for kind in (*(each.name for each in kinds.SCHEDULING), "CronJob"):
        describe(f"V1{kind}")
    lines = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in sorted(table.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"
