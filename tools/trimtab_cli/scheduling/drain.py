"""`trimtab drain`."""

from trimtab import scheduling
from trimtab.messages.answers import Relocation
from trimtab_cli.output import Output, stdout
from trimtab_cli.scheduling.report import counted, print_answer, print_grouped, print_table, say, some
from trimtab_cli.scheduling.source import DEFAULT, Files, Source


def drain(nodes: list[str], /, *, files: Files = (), source: Source = DEFAULT, output: Output = "table") -> None:
    """Show where the pods of some nodes would go. Nothing is drained.

    Args:
        nodes: The names of the nodes.
    """
    cluster = source.read(files)
    found = scheduling.drain(cluster, nodes, seed=source.seed)
    if output == "json":
        print_answer(found, cluster)
        return
    say(f"{counted(len(found.moves), 'pod')} would move and {len(found.stranded):,} would be stranded.")
    everyone = (*found.moves, *found.stranded)
    if stuck := [each.pod for each in everyone if each.eviction == "never"]:
        say(f"The drain would never end: {some(stuck)} cannot be evicted.")
    _print_moves(found)
    print_grouped("Stranded", ((each.pod, each.message) for each in found.stranded))
    print_grouped("Note", ((each.pod, note) for each in everyone for note in each.notes))
    print_grouped("Not checked", ((each.pod, gap) for each in everyone for gap in each.unsupported))
    if freed := found.after_removal.moves:
        stdout.print()
        say(f"Once the nodes are deleted, {len(freed):,} of the stranded would find a place.")
        _print_moves(found.after_removal)
    if found.staying:
        stdout.print()
        say(f"Staying with their nodes: {some(found.staying)}")


def _print_moves(found: Relocation) -> None:
    rows = [[each.pod, each.source, each.node or "", ", ".join(each.victims)] for each in found.moves]
    print_table(["POD", "FROM", "TO", "EVICTS"], rows)
