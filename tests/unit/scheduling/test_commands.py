"""The commands as a user runs them, and the examples of their two pages."""

import asyncio
import gc
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from benchmarks.scheduling import loads
from benchmarks.scheduling.manifests import node, pod
from tests.docs import example
from tests.programs import TRIMTAB, Result, attempt, run
from trimtab import scheduling
from trimtab_cli.main import main

EXAMPLES = Path("examples/scheduling")
PAGES = "docs/scheduling.md", "docs/scheduler-plugins.md"
MANUAL = "".join(Path(page).read_text() for page in PAGES)
SESSIONS = dict(re.findall(r"^```console\n\$ trimtab (.*?)\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE))
THERE = {"cwd": EXAMPLES, "env": os.environ | {"COLUMNS": "120"}}


@pytest.fixture
def in_process(monkeypatch, capsys):
    """Runs a command among the examples, without the second of CPU that a new process takes."""
    monkeypatch.chdir(EXAMPLES)
    for tuning in ("disable", "freeze", "set_threshold"):  # it would outlast the command
        monkeypatch.setattr(gc, tuning, lambda *_: None)

    def exit_code():
        try:
            main()
        except SystemExit as stop:
            return stop.code
        return 0

    async def trimtab(command):
        monkeypatch.setattr(sys, "argv", ["trimtab", *shlex.split(command)])
        return Result(await asyncio.to_thread(exit_code), *capsys.readouterr())  # it may run a loop of its own

    return trimtab


@pytest.mark.parametrize("command", SESSIONS)
async def test_the_pages_show_what_the_commands_print(command):
    output = await run(*TRIMTAB, *shlex.split(command), **THERE)
    assert [line.rstrip() for line in output.splitlines()] == SESSIONS[command].splitlines()


@pytest.mark.parametrize("command", SESSIONS)
async def test_the_pages_name_every_json_key(in_process, command):
    result = await in_process(f"{command} --output json")
    assert result.code == 0, result.errors
    answer = json.loads(result.output)
    keys = {
        *answer,
        *(key for name in ("pods", "stranded", "reasons") for each in answer.get(name, ()) for key in each),
    }
    assert [key for key in keys if f"`{key}`" not in MANUAL] == []


def test_the_code_on_the_pages(monkeypatch):
    assert len(SESSIONS) == 6
    assert example(PAGES[1], "python") == (EXAMPLES / "thrifty.py").read_text()
    assert example(PAGES[1], "yaml") == (EXAMPLES / "thrifty.yaml").read_text()
    assert [name for name in scheduling.__all__ if f"`{name}" not in MANUAL] == []
    code = example(PAGES[0], "python")
    monkeypatch.chdir(EXAMPLES)
    exec(code, {})


async def test_the_error_on_the_page(tmp_path):
    (tmp_path / "web.yaml").write_text((EXAMPLES / "web.yaml").read_text().replace("1Gi", "1GB"))
    result = await attempt(*TRIMTAB, "simulate", "web.yaml", cwd=tmp_path)
    assert result == (2, "", f"trimtab: {example(PAGES[0], 'text')}")


async def test_follow_scores_and_a_picture(save, tmp_path):
    arguments = "--scores", "--follow", save({"default/p": "b"}), "--plot", tmp_path / "nodes.png", "-o", "json"
    output = await run(*TRIMTAB, "simulate", "-", *arguments, stdin=json.dumps([node("a"), node("b"), pod("p", "1")]))
    (judged,) = json.loads(output)["pods"]
    assert (judged["node"], judged["feasible"], judged["scores"]["a"]["TaintToleration"]) == ("b", ["a", "b"], 300)
    assert (tmp_path / "nodes.png").read_bytes().startswith(b"\x89PNG")


async def test_names_stay_text(save):
    output = await run(*TRIMTAB, "why", "p", "--from", save([node("[red]a\x1b[2J"), node("[/]"), pod("p", "1")]))
    assert "[red]a\\x1b[2J" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(("form", "name"), [("json", "né"), ("table", "n\\xe9")])
async def test_a_terminal_without_unicode(save, form, name):
    path, plain = save([node("né"), pod("p")]), os.environ | {"PYTHONIOENCODING": "ascii"}
    assert name in await run(*TRIMTAB, "simulate", path, "-o", form, env=plain)


async def test_a_plugin_that_was_not_loaded_is_named_in_the_answer(in_process):
    result = await in_process("why database --from cluster.yaml --config thrifty.yaml -o json")
    answer = json.loads(result.output)
    assert "the default rules stand in" in answer["unsupported"][0]
    assert "load it with --plugin" in answer["warnings"][0]


BAD = {
    "absent.yaml: no such file": "simulate absent.yaml",
    "--plot a.gif: that is not a kind of picture": "simulate cluster.yaml --plot a.gif",
    "web.yaml: [...]: expected `str | null`": "simulate cluster.yaml --follow web.yaml",
    "cluster.yaml: it has 2 pods and workloads": "fit cluster.yaml --from cluster.yaml",
    "web.yaml: SyntaxError": "simulate cluster.yaml --plugin web.yaml",
    "web.yaml: not a usable kubeconfig": "drain node-a --kubeconfig web.yaml",
}


@pytest.mark.parametrize(("message", "command"), BAD.items(), ids=list(BAD))
async def test_bad_input_exits_with_2_and_one_line(in_process, message, command):
    result = await in_process(command)
    assert (result.code, result.output, result.errors.count("\n")) == (2, "", 1)
    assert message in result.errors


@pytest.mark.skipif(not loads.ALIBABA.exists(), reason="the trace is not distributed")
def test_a_production_trace_overfills_no_node_and_wastes_no_fit(load):
    nodes, pods = loads.alibaba()
    cluster = load(*nodes, *pods)
    found = scheduling.simulate(cluster)
    requests = {str(each.key): each.shape.requests for each in cluster.pending}
    free = {
        name: {key: each.allocatable[row] for key, each in found.usage.items()} for row, name in enumerate(found.nodes)
    }
    for outcome in (each for each in found.pods if each.node):
        for resource, amount in requests[outcome.pod].items():
            free[outcome.node][resource] -= amount
    assert min(min(room.values()) for room in free.values()) == 0
    left = {tuple(requests[each.pod].items()) for each in found.pods if not each.node}
    assert left
    assert not any(all(room[name] >= amount for name, amount in shape) for shape in left for room in free.values())
