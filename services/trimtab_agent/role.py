"""What the agent reads and writes."""

from trimtab.messages.agents import ASSIGNMENTS, READINGS
from trimtab.runtime.role import Role

ROLE = Role("agent", shares=(ASSIGNMENTS,), publishes=(READINGS,), on_every_node=True)
