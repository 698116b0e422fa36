import json

import pytest
import yaml

from tests.commands import attempt_trimtab, run_trimtab
from tests.programs import TRIMTAB, run
from trimtab.api.selector_text import parse_selector
from trimtab.errors import InputError
from trimtab.kube.credentials import load_configuration
from trimtab_cli.main import app
from trimtab_cli.output import printable
from trimtab_cli.pausing.scope import Options, scope_of
from trimtab_sandbox.nodes.load import PREFIX, load_of
from trimtab_sandbox.supervisor import free_port


async def test_crds_as_yaml_and_as_json():
    documents = list(yaml.safe_load_all(await run(*TRIMTAB, "crds")))
    assert [each["spec"]["names"]["kind"] for each in documents][:2] == ["ServiceLevelAgreement", "PodScale"]
    assert json.loads(await run_trimtab("crds", "--output", "json"))["items"] == documents


async def test_a_commands_help_says_more_than_its_line_in_the_list():
    assert "Exits with 1" in await run(*TRIMTAB, "status", "--help")


BAD_INPUT = {
    "a command": (["resize"], "resize"),
    "a number": (["demo", "--duration", "0"], "--duration"),
    "a duration": (["release", "--all", "--timeout", "10min"], "'10min' is not a duration"),
    "a space for a slash": (["suggest", "deploy", "web"], "'web': the command takes no such argument; write an"),
    "a missing trace": (["demo", "--trace", "absent.csv"], "absent.csv"),
    "a span": (["demo", "--trace", "load.csv", "--span", "soon"], "--span: 'soon' is not a duration"),
    "standard input to write to": (["backtest", "load.csv", "--report", "-"], "--report: - is standard input"),
    "a target": (["suggest", "deploy/web", "--target", "2h"], "--target: 2h is not between 0.1ms and 1h"),
    "bounds": (["suggest", "deploy/web", "--min-replicas=3", "--max-replicas=2"], "3 is above --max-replicas (2)"),
    "a range": (["sandbox", "up", "--dir", "d", "--pod-cidr", "x"], "--pod-cidr"),
    "a file for a folder": (["sandbox", "up", "--dir", "load.csv"], "load.csv"),
    "no such sandbox": (["sandbox", "down", "--dir", "absent"], "absent: no such folder"),
    "a kubeconfig": (["run", "resizer", "--kubeconfig", "load.csv"], "load.csv: not a usable kubeconfig"),
    "no kubeconfig": (["doctor", "--kubeconfig", "absent"], "absent: no such kubeconfig"),
    "an address": (["run", "contention", "--listen", "8080"], "--listen"),
    "a bus": (["status", "--nats-url", "http://x"], "--nats-url"),
    "a password file": (["run", "contention", "--nats-password-file", "absent"], "absent"),
}


@pytest.mark.parametrize(("arguments", "words"), BAD_INPUT.values(), ids=list(BAD_INPUT))
async def test_bad_input_exits_with_2_and_one_line(tmp_path, arguments, words):
    (tmp_path / "load.csv").write_text("timestamp,value\n0,1\n60,2\n")
    result = await attempt_trimtab(*arguments, cwd=tmp_path)
    (line,) = (line for line in result.errors.splitlines() if not line.startswith("{"))
    assert (result.code, result.output) == (2, "")
    assert words in line


async def test_bus_users_keeps_each_password_and_replaces_an_empty_one(tmp_path):
    (tmp_path / "cli").write_text("kept\n")
    (tmp_path / "resizer").touch()
    printed = await run_trimtab("bus-users", "--folder", tmp_path)
    users = {each["user"]: each["password"] for each in json.loads(printed.removeprefix("authorization:"))["users"]}
    assert (users["cli"], len(users["resizer"])) == ("kept", 48)


async def test_status_names_a_bus_that_is_down_without_its_password():
    port = free_port()
    result = await attempt_trimtab("status", "--nats-url", f"nats://me:hunter2@127.0.0.1:{port}")
    assert result.code == 1
    assert result.errors.startswith(f"trimtab: cannot use NATS at 127.0.0.1:{port}: connection refused;")


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("0.5", 0.5), ("90s", 90), ("1h30m", 5400)])
@pytest.mark.parametrize("line", ["release --all --timeout", "record --path=x --duration"])
def test_seconds_may_be_a_duration(line, text, seconds):
    _, bound, _ = app.parse_args([*line.split(), text], exit_on_error=False)
    assert bound.arguments[line.rpartition("--")[2]] == seconds


def kubeconfig(current=None, **namespaces):
    contexts = [{"name": name, "context": {"namespace": each}} for name, each in namespaces.items()]
    return json.dumps({"current-context": current, "contexts": contexts or None})


CONTEXTS = {
    "the current context's": ([kubeconfig("b", a="bank", b="shop")], "shop"),
    "a context with none": ([kubeconfig("a", a=None, b="shop")], "default"),
    "the first file to say wins": ([kubeconfig(), kubeconfig("b", b="shop"), kubeconfig("a", a="x", b="y")], "shop"),
    "files that say nothing": ([None, "", "{", "[1]", kubeconfig("a", a="shop")], "shop"),
    "no file": ([None], "default"),
}


@pytest.mark.parametrize(("files", "namespace"), CONTEXTS.values(), ids=list(CONTEXTS))
def test_an_object_is_in_the_namespace_of_the_context(tmp_path, monkeypatch, files, namespace):
    paths = [tmp_path / str(index) for index in range(len(files))]
    for path, text in zip(paths, files, strict=True):
        if text is not None:
            path.write_text(text)
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, paths)))
    assert scope_of("sla/web", Options()).namespace == namespace
    assert scope_of("sla/web", Options(namespace="given")).namespace == "given"
    assert scope_of(None, Options(all=True)).namespace == ""


async def test_a_named_context_picks_the_cluster_and_the_namespace(tmp_path):
    contexts = [{"name": name, "context": {"cluster": name, "namespace": f"in-{name}"}} for name in "ab"]
    clusters = [{"name": name, "cluster": {"server": f"http://127.0.0.1:1/{name}"}} for name in "ab"]
    (path := tmp_path / "config").write_text(
        json.dumps({"current-context": "a", "contexts": contexts, "clusters": clusters})
    )
    options = Options(kubeconfig=str(path), context="b")
    assert scope_of("sla/web", options).namespace == "in-b"
    assert (await load_configuration(options)).host == "http://127.0.0.1:1/b"
    with pytest.raises(InputError, match="has none named 'c'"):
        await load_configuration(Options(kubeconfig=str(path), context="c"))


def test_escapes_do_not_reach_the_terminal():
    assert printable("a\x1b[2J\u202eé") == "a\\x1b[2J\\u202eé"


@pytest.mark.parametrize(
    ("name", "text"), [("requests-per-second", "-1"), ("cpu-per-request", "20"), ("trace", "absent.csv"), ("rps", "1")]
)
def test_a_bad_load_annotation_is_named(name, text):
    with pytest.raises(InputError, match=PREFIX + name):
        load_of({PREFIX + name: text})


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("", True),
        ("app=web,!tier", True),
        ("app in (db, web),app!=web", False),
        ("app notin (db)", True),
        ("tier", False),
    ],
)
def test_label_query(query, found):
    assert parse_selector(query).matches({"app": "web"}) is found
