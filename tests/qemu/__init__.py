"""The agent on a real cgroup v2 kernel, in a virtual machine. See docs/agent.md."""
