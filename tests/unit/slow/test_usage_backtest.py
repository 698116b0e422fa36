"""`trimtab backtest --usage` on files."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from trimtab.errors import InputError
from trimtab.sizing.slow.law import Resources
from trimtab_backtest.sizing import peers
from trimtab_backtest.sizing.score import Score, score
from trimtab_cli.main import app
from trimtab_workload.usage_file import read_usage

MIB, NAN = 2**20, np.nan
HEADER = "workload,time,cpu_cores,memory_bytes\n"
PLAIN = HEADER + "a,0,0.5,1048576\na,300,1.25,2097152\na,900,2,1048576\nb,300,1,1048576\n"
GOOGLE = Path("../shared/data/fleet/google.csv.gz")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="usage.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def backtest(capsys):
    def run(*flags):
        app(["backtest", "-o", "json", *map(str, flags)], exit_on_error=False, result_action="return_none")
        return {each["policy"]: each for each in json.loads(capsys.readouterr().out)["runs"]}

    return run


SPELLINGS = {
    "plain": PLAIN,
    "gzipped": gzip.compress(PLAIN.encode()),
    "UTF-16": PLAIN.encode("utf-16"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "a title and a note": f"Usage, last week\n\n{PLAIN}Exported today\n",
    "joined to itself": PLAIN * 2,
    "holes that are spelled out": PLAIN + "a,600,NaN,\nb,0\n",
    "a clock that jitters": PLAIN.replace("a,900", "a,893"),
    "any order, dates and quantities": "Memory,CPU,Timestamp,Workload\n1Mi,2,2024-03-01T00:15:00Z,a\n"
    "1Mi,1,2024-03-01T01:05:00+01:00,b\n1024Ki,500m,2024-03-01T00:00:00Z,a\n2Mi,1250m,2024-03-01T00:05:00Z,a\n",
}
FAULTS = {
    "empty": ("", "the file is empty"),
    "no rows": (HEADER, "no rows below"),
    "no header": (PLAIN.removeprefix(HEADER), "no column is named workload"),
    "no resource": ("workload,time\na,0\n", "cpu_cores or memory_bytes"),
    "two CPU columns": ("workload,time,cpu,cores\n", "columns 3 and 4 both give cpu_cores"),
    "a word": (PLAIN + "b,600,lots,1\n", "line 6: 'lots' is not a number"),
    "negative": (PLAIN + "b,600,-1,1\n", "line 6: '-1' is not between"),
    "percent": (HEADER + "a,0,5%,1\n", "line 2: '5%' is in %"),
    "no name": (PLAIN + ",600,1,1\n", "line 6: it has no workload"),
    "a bare decimal comma": (PLAIN + "b,600,1,5,1\n", "line 6: it has 5 cells"),
    "an open quote": (PLAIN.replace("a,300", '"a,300'), "line 3: a quote is not closed"),
    "one moment": (HEADER + "a,0,1,1\n", "no workload has samples at two times"),
    "a stray time": (PLAIN + "c,90000000,1,1\n", "look for a stray time"),
    "a broken gzip": (gzip.compress(PLAIN.encode())[:-12], "cut short or damaged"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=list(SPELLINGS))
def test_spellings(saved, content):
    samples = read_usage(saved(content)).samples
    assert (samples.workloads, samples.step) == (["a", "b"], 300)
    np.testing.assert_array_equal(samples.used.cores.T, [[0.5, 1.25, NAN, 2], [NAN, 1, NAN, NAN]])
    np.testing.assert_array_equal(samples.used.memory.T / MIB, [[1, 2, NAN, 1], [NAN, 1, NAN, NAN]])


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=list(FAULTS))
def test_faults(saved, content, message):
    with pytest.raises(InputError, match=f"usage.csv: .*{message}"):
        read_usage(saved(content))


def test_each_row_gets_the_request_decided_before_it(saved, backtest, tmp_path):
    backtest("--usage", saved("workload,time,cpu_cores\na,600,1\na,0,1\na,300,3\n"), "--requests", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "workload,time,cpu_cores\na,600,3.165\na,0,0.01\na,300,1.055\n"


def test_the_usage_is_not_overwritten(saved, backtest):
    with pytest.raises(InputError, match="cannot be written"):
        backtest("--usage", saved(PLAIN), "--requests", saved(PLAIN))


def test_owners_are_found_beside_the_usage_and_scored_where_known(saved, backtest):
    saved("workload,owner_cpu_cores,owner_memory_bytes\na,2500m,\nb,,\n", "workloads.csv")
    owners = backtest("--usage", saved(PLAIN), "--warm-up", "0")["owners"]
    assert (owners["workloads"], owners["cpuRequestedPerUsed"], owners["memoryRequestedPerUsed"]) == (1, 2, None)


def test_a_gap_is_neither_a_resize_nor_the_end_of_an_event():
    used = Resources(*np.array([[9, 1, NAN, 4, 1, 2], [1, 3, NAN, 3, 1, 3]])[..., None])
    requests = Resources(*np.array([[2, 2, 7, 2, 4, 4], [2] * 6], float)[..., None])
    assert score("any", used, requests, 6 * 3600, first=1) == Score("any", 1, 1.5, 0.25, 0.8, 2, 1)


def test_the_peers_on_a_steady_load():
    used = Resources(np.full((600, 1), 0.5), np.full((600, 1), 1e9))
    assert peers.vpa(used, 300).cores[-1] == 0.587
    krr = peers.krr(used, 300)
    np.testing.assert_allclose([krr.cores[287], krr.cores[288], krr.memory[-1]], [[NAN], [0.5], [1.15e9]])


def test_the_example(backtest):
    runs = backtest("--usage", "examples/usage.csv")
    assert runs["trimtab"]["cpuRequestedPerUsed"] < runs["vpa"]["cpuRequestedPerUsed"]


@pytest.mark.skipif(not GOOGLE.exists(), reason="the trace is not in the repository")
def test_googles_jobs(backtest):
    ours = backtest("--usage", GOOGLE)["trimtab"]
    assert ours["cpuRequestedPerUsed"] <= 1.25
    assert ours["cpuOverShare"] <= 0.0015
    assert ours["memoryRequestedPerUsed"] <= 1.35
    assert ours["memoryEventsPerDay"] <= 0.012
