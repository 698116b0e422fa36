"""The lab's scenes for the node agent, in which no pod has a sidecar: `python -m tests.lab.agent`."""
