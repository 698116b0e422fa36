"""Where the API server is and how to prove who we are: a kubeconfig, or the pod's ServiceAccount."""

import os
from pathlib import Path

import yaml
from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration

from trimtab.errors import InputError
from trimtab.kube.kubeconfig import current_context
from trimtab.kube.settings import KubeSettings

_REMEDY = "name one with KUBECONFIG or --kubeconfig"


async def load_configuration(settings: KubeSettings) -> Configuration:
    configuration = Configuration()
    source = settings.kubeconfig or os.environ.get("KUBECONFIG")
    if not (source or settings.context) and "KUBERNETES_SERVICE_HOST" in os.environ:
        try:
            config.load_incluster_config(client_configuration=configuration)
        except config.ConfigException as error:
            raise InputError("ServiceAccount", str(error), "mount its token into the pod") from error
        return configuration

    if source and source.startswith(("http://", "https://")):  # a server that asks for no credentials
        if settings.context:
            raise InputError("--context", f"{source} is a server and has no contexts", "name a kubeconfig file")
        configuration.host = source
        return configuration

    source = source or str(Path.home() / ".kube" / "config")
    # As with kubectl, files of a list that are not there are passed over.
    if not (present := [path for path in source.split(os.pathsep) if Path(path).expanduser().is_file()]):
        raise InputError(source, "no such kubeconfig", _REMEDY)
    source = os.pathsep.join(present)
    try:
        loader = await config.load_kube_config(source, current_context(settings), configuration, persist_config=False)
    except (config.ConfigException, yaml.YAMLError, OSError, TypeError, ValueError, AttributeError) as error:
        if settings.context and f"name {settings.context} in " in str(error) and str(error).endswith("contexts list"):
            remedy = "see kubectl config get-contexts"
            raise InputError("--context", f"{source} has none named {settings.context!r}", remedy) from error
        cause = f"not a usable kubeconfig ({' '.join(str(error).split())})"
        raise InputError(source, cause, _REMEDY) from error

    async def refresh(configuration: Configuration) -> None:
        # The library asks an exec plugin once. The loader asks again only when the token has expired.
        if await loader.load_from_exec_plugin():
            configuration.api_key["BearerToken"] = loader.token

    if hasattr(loader, "exec_plugin_expiry"):
        configuration.refresh_api_key_hook = refresh
    return configuration
