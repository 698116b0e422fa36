"""Changes one field of an object to something odd. The API server's own schemas say which fields there are."""

import json
from typing import NamedTuple

TIMES = (
    *("0000-01-01T00:00:00Z", "0001-01-01T00:00:01Z", "1969-12-31T23:59:59Z", "2262-04-12T00:00:00Z"),
    *("9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00", "2030-01-01T00:00:00.123456Z"),
)
QUANTITIES = (
    *("0", "1n", "-1", "1e-320", "1e300", "9" * 60, "0" * 60 + "1", "8Ei", "-8Ei", "1e19", "1.", "+.5", "1e+0003"),
    *("0.0000000001", "3", "999m"),
)
INTEGERS = (0, 1, -1, 2, 100, 2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63))
NUMBERS = (0, -1, 5e-324, 1e-320, 1e308, 0.5, 99.999999, 2**63)
TEXTS = (
    *(
        "",
        " ",
        "x",
        "0",
        "-1",
        "9" * 30,
        "²",
        "NaN",
        "null",
        "*",
        ">",
        "a.b",
        "a/b",
        "..",
        "%s{}$(",
        "[bold",
        "\0",
        "\n",
    ),
    *("\U0001f600‮", "x" * 63, "x" * 253, "x" * 5000, "0%", "200%", "0s", "1ns", "999999h", "0 0 31 2 *", "1-2"),
    *(
        "True",
        "Ready",
        "Running",
        "Failed",
        "PodResizePending",
        "Infeasible",
        "web",
        "api",
        "cpu",
        "{",
        "[" * 3000,
        "{}",
    ),
)
KEYS = (
    *("cpu", "memory", "example.com/gpu", "app", "x", "trimtab.io/size-override", "trimtab.io/standby-size"),
    *("trimtab.io/managed-ids", "game.kruise.io/owner-gss", "controller.kubernetes.io/pod-deletion-cost"),
)
DEPTHS = (90, 101, 500, 990, 1100, 5000)

# Nothing may be sent to a made-up address, and a mutant stays its tenant's.
_UNTOUCHED = {"podIP", "podIPs", "hostIP", "hostIPs", "host", "ip", "address", "addresses", "externalName", "namespace"}
_OF_THE_SERVER = {("apiVersion",), ("kind",), ("metadata", "resourceVersion"), ("metadata", "uid")}
_ABSENT = object()


class Nested(NamedTuple):
    """Python's own encoders give up on it, so it is spelled out last."""

    depth: int


class Mutation(NamedTuple):
    path: tuple
    value: object

    def __str__(self):
        return (
            f"{'.'.join(map(str, self.path))[:200]} = {'(absent)' if self.value is _ABSENT else repr(self.value)[:200]}"
        )

    def applied_to(self, item):
        item = parent = json.loads(json.dumps(item))
        for step in self.path[:-1]:
            parent = parent[step]
        if self.value is _ABSENT:
            del parent[self.path[-1]]
        elif isinstance(parent, list):
            parent[self.path[-1] : self.path[-1] + 1] = [self.value]
        else:
            parent[self.path[-1]] = self.value
        return item


def spelled(value):
    if isinstance(value, Nested):
        return '{"f:a":' * value.depth + "{}" + "}" * value.depth
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{spelled(each)}" for key, each in value.items()) + "}"
    return "[" + ",".join(map(spelled, value)) + "]" if isinstance(value, list) else json.dumps(value)


def deep_manager(depth):
    return {
        "manager": "deep",
        "operation": "Update",
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": Nested(depth),
    }


class Mutator:
    def __init__(self, schemas, dice):
        self._schemas, self._dice = schemas, dice

    def mutation_of(self, item, schema):
        """Mostly of a field that the object has, since a new one is more often refused."""
        chance = self._dice.random()
        if chance < 0.03:
            return Mutation(("metadata", "managedFields"), [deep_manager(self._dice.choice(DEPTHS))])
        if chance < 0.035:
            return Mutation(("metadata", "finalizers"), [f"example.com/{number:060}" for number in range(7500)])
        path, value, schema = (), item, self._resolved(schema)
        while True:
            step, schema = self._step(path, value, schema)
            path += (step,)
            if step not in (range(len(value)) if isinstance(value, list) else value):
                return Mutation(path, self._odd(schema))
            value = value[step]
            if not isinstance(value, dict | list) or self._dice.random() < 0.06 or step == "managedFields":
                return Mutation(path, _ABSENT if self._dice.random() < 0.15 else self._odd(schema, like=value))

    def _step(self, path, value, schema):
        if isinstance(value, list):
            index = len(value) if not value or self._dice.random() < 0.15 else self._dice.randrange(len(value))
            return index, self._resolved(schema.get("items", {}))
        fields = schema.get("properties", {})
        present = [name for name in sorted(value) if name not in _UNTOUCHED and (*path, name) not in _OF_THE_SERVER]
        present += [name for name in ("spec", "status") if not path and name in value] * 2
        known = [name for name in sorted(fields) if name not in _UNTOUCHED and (*path, name) not in _OF_THE_SERVER]
        name = self._dice.choice(present if present and self._dice.random() < 0.8 else known or KEYS)
        return name, self._field(schema, name)

    def _odd(self, schema, like=None):
        name, choose = schema.get("title", ""), self._dice.choice
        if name.endswith("Time") or schema.get("format") == "date-time":
            return choose(TIMES)
        if name == "Quantity":
            return choose(QUANTITIES)
        if name == "IntOrString" or schema.get("x-kubernetes-int-or-string"):
            return choose(choose((QUANTITIES, INTEGERS, TEXTS)))
        if "enum" in schema and self._dice.random() < 0.7:
            return choose(schema["enum"])
        match schema.get("type"):
            case "string":
                return choose(choose((TEXTS, TEXTS, TEXTS, QUANTITIES, TIMES)))
            case "integer":
                return choose(INTEGERS)
            case "number":
                return choose(NUMBERS)
            case "boolean":
                return choose((True, False))
            case "array":
                return choose(([], (like or []) * 2, [self._odd(self._resolved(schema.get("items", {})))]))
            case "object" if "properties" in schema or "additionalProperties" in schema:
                return self._odd_object(schema)
        anything = choose(TEXTS), choose(INTEGERS), choose(NUMBERS), None, [], {}, [None]
        return choose((*anything, *[Nested(choose(DEPTHS))] * 3))

    def _odd_object(self, schema):
        """With one odd field, and plain ones where it needs them."""
        names = [name for name in sorted(schema.get("properties") or KEYS) if name not in _UNTOUCHED]
        odd = self._dice.sample(names, min(len(names), 1))
        return self._plain(schema) | {name: self._odd(self._field(schema, name)) for name in odd}

    def _plain(self, schema):
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type") == "object":
            required = (name for name in schema.get("required", ()) if name not in _UNTOUCHED)
            return {name: self._plain(self._field(schema, name)) for name in required}
        return {"string": "x", "boolean": True, "array": []}.get(schema.get("type"), 1)

    def _field(self, schema, name):
        others = schema.get("additionalProperties")
        return self._resolved(schema.get("properties", {}).get(name, others if isinstance(others, dict) else {}))

    def _resolved(self, schema):
        reference = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        return self._schemas[reference] | {"title": reference.rpartition(".")[2]} if reference else schema
