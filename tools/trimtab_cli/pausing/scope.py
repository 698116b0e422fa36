"""What a command is aimed at: one object, a namespace or the cluster."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

from trimtab.api.kinds import Kind
from trimtab.api.labels import is_domain
from trimtab.api.meta import Key, Object
from trimtab.api.pause import PAUSABLE, Scope, Target
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.settings import KubeSettings
from trimtab.messages.decisions import usual_name
from trimtab_cli.existence import absence, require_namespace
from trimtab_cli.naming import kind_and_name
from trimtab_cli.output import Output

Named = Annotated[str | None, Parameter(name="KIND/NAME")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options(KubeSettings):
    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None
    """Where the object is, if not in the context's namespace. Without an object, everything in this namespace."""
    all: bool = False
    """Everything in the cluster."""
    dry_run: bool = False
    """Show the changes, and make none."""
    output: Output = "table"


def scope_of(named: str | None, options: Options) -> Scope:
    """Raises InputError. As with kubectl, --all beside a namespace means all of that namespace."""
    namespace = options.namespace
    if namespace is not None and (not is_domain(namespace) or "." in namespace):
        raise InputError("--namespace", f"{namespace[:80]!r} is not a namespace's name")
    if named is None:
        if not (namespace or options.all):
            raise InputError("", "nothing is named", "give KIND/NAME such as sla/checkout, -n NAMESPACE or --all")
        return Scope(namespace or "")
    if options.all:
        raise InputError("--all", f"it cannot be given with {named[:80]}", "leave one out")
    kind, name = kind_and_name(named, PAUSABLE)
    if not is_domain(name):
        raise InputError(repr(name[:80]), "it is not an object's name")
    return Scope(namespace or context_namespace(options), Target(kind.name, name))


def kind_of(target: Target) -> Kind[Any]:
    return next(kind for kind in PAUSABLE if kind.name == target.kind)


def in_words(scope: Scope) -> str:
    if scope.target:
        return f"{usual_name(scope.target.kind)}/{scope.target.name} in {scope.namespace}"
    return f"the namespace {scope.namespace}" if scope.namespace else "the cluster"


def as_arguments(scope: Scope) -> str:
    named = f"{usual_name(scope.target.kind)}/{scope.target.name} " if scope.target else ""
    return f"{named}-n {scope.namespace}" if scope.namespace else "--all"


async def require_existence(kube: Kube, scope: Scope) -> None:
    """Raises InputError with the names that come closest."""
    if scope.namespace:
        await require_namespace(kube, scope.namespace)
    if scope.target is None:
        return
    kind, name = replace(kind_of(scope.target), type=Object), scope.target.name
    try:
        if await kube.get(kind, Key(scope.namespace, name)):
            return
    except ApiError as error:
        raise refusal([f"get {kind.plural} in {scope.namespace}"]) if error.code == 403 else error from None
    raise await absence(kube, kind, Key(scope.namespace, name))


def refusal(missing: list[str]) -> UnavailableError:
    return UnavailableError(f"missing permission to {', '.join(missing)}; nothing was changed")
