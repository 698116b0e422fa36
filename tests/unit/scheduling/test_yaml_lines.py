"""The fast reader may give up, but must never read a file differently from the full one."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scheduling.generator import generate
from trimtab.api.manifest import to_yaml
from trimtab.scheduling.inputs import yaml_lines, yaml_values

AS_KUBECTL_WRITES = """\
---
# Source: chart/templates/pod.yaml
kind: Pod
metadata:
  annotations:
    applied: |
      {"kind": "Pod"}

      # not a comment
    long: a message that was folded
      over two lines
  managedFields:
  - fieldsV1:
      f:spec:
        k:{"name":"app"}:
          .: {}
    time: "2024-01-01T00:00:00Z"
spec:
  containers:
    - args:
        - --port=80  # a comment
        - 'it''s'
      image: host:5000/app:1
      ports: []
  hostNetwork: yes
  mode: 0644
  nothing:
"""


def in_full(text):
    return [(line, value) for line, value in yaml_values.documents(text) if value is not None]


def test_what_tools_write_takes_the_fast_way():
    objects = generate(0, 20).objects
    for text in AS_KUBECTL_WRITES, to_yaml(objects), yaml.safe_dump({"items": yaml.safe_load(to_yaml([objects]))}):
        assert yaml_lines.documents(text) == in_full(text)


def test_scalars_are_read_as_kubectl_reads_them():
    ((_, pod),) = yaml_lines.documents(AS_KUBECTL_WRITES)
    assert [pod["spec"][key] for key in ("hostNetwork", "mode", "nothing")] == [True, 0o644, None]


LINES = st.builds(
    "".join,
    st.tuples(
        st.sampled_from(("", "", " ", "  ", "  ", "    ")),
        st.sampled_from(("", "", "- ", "-  ", "- - ", "-")),
        st.sampled_from(("", "a:", "a: ", "b: ", "c: ", "d: ", "e:f: ", '"g": ', "<<: ", "? ")),
        st.sampled_from(
            (
                "",
                "",
                "x",
                "1",
                "no",
                '"y"',
                "x y",
                "|",
                ">-",
                "|+",
                "[1,",
                "2]",
                "{}",
                "# z",
                "&p x",
                "*p",
                "'",
                "---",
                "...",
            )
        ),
    ),
)


@settings(max_examples=1000)
@given(st.lists(LINES, max_size=6).map("\n".join))
def test_it_agrees_or_gives_up(text):
    assert (found := yaml_lines.documents(text)) is None or found == in_full(text)
