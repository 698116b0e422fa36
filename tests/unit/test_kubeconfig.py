import json
import os

from trimtab.kube.credentials import load_configuration
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.settings import KubeSettings


def kubeconfig(folder, name, port):
    content = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{port}"}}],
        "users": [{"name": name, "user": {"token": name}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
    }
    (folder / name).write_text(json.dumps(content))
    return str(folder / name)


async def test_of_several_files_the_first_names_the_cluster_and_the_namespace(tmp_path):
    files = os.pathsep.join([kubeconfig(tmp_path, "staging", 1), kubeconfig(tmp_path, "production", 2)])
    settings = KubeSettings(kubeconfig=files)
    assert ((await load_configuration(settings)).host, context_namespace(settings)) == (
        "https://127.0.0.1:1",
        "staging",
    )
