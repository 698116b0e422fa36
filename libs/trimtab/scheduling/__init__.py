"""kube-scheduler 1.34's default profile in numpy, and the questions that it answers. It needs no cluster.

`inputs` turns files into a `Cluster`. Its `inventory` holds the nodes as columns, and its `state` the placed pods as
tallies. A `cycle` judges one pod by the `plugins` of a `profile`, and the `scheduler` carries out the verdicts.
"""

from trimtab.scheduling.cluster import Cluster
from trimtab.scheduling.inputs.build import load
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Arguments, Plugin, Reach, Rejection
from trimtab.scheduling.questions.drain import drain
from trimtab.scheduling.questions.fit import fit
from trimtab.scheduling.questions.nodes_needed import nodes_needed
from trimtab.scheduling.questions.simulate import simulate
from trimtab.scheduling.questions.why import why
from trimtab.scheduling.shape import Shape

__all__ = [
    "Arguments",
    "Cluster",
    "Nodes",
    "Plugin",
    "Reach",
    "Rejection",
    "Shape",
    "drain",
    "fit",
    "load",
    "nodes_needed",
    "simulate",
    "why",
]
