"""YAML that kubectl reads back as it was meant."""

import re
from collections.abc import Iterable

import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # PyYAML leaves y, 1e3 and 08 unquoted, and kubectl reads them as a boolean and as numbers.
    style = '"' if re.match(r"[yn]$|[-+.]?\d", text, re.IGNORECASE) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else style)


_Dumper.add_representer(str, _text)


def to_yaml(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=120, allow_unicode=True)
