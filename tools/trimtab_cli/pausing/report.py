"""What the three commands print."""

from collections.abc import Sequence

from rich.console import Console

from trimtab.api.meta import Model
from trimtab.messages.decisions import usual_name
from trimtab_cli.output import print_json, printable, stdout, table
from trimtab_cli.pausing.scope import Options


class Change(Model, frozen=True, omit_defaults=False):
    kind: str
    namespace: str
    name: str
    action: str
    summary: str


def show(changes: Sequence[Change], notes: Sequence[str], console: Console = stdout) -> None:
    if changes:
        rows = ((each.namespace, f"{usual_name(each.kind)}/{each.name}", each.summary) for each in changes)
        grid = table(("NAMESPACE", "OBJECT", "CHANGE"), rows)
        for column in grid.columns:
            column.overflow = "fold"
        console.print(grid)
    for note in notes:
        console.print(printable(note), soft_wrap=True)


def report(changes: Sequence[Change], notes: Sequence[str], options: Options) -> None:
    if options.output == "json":
        print_json({"dryRun": options.dry_run, "changes": changes, "notes": notes})
    else:
        show(changes, [*notes, *["This was a dry run: nothing was changed."] * options.dry_run])
