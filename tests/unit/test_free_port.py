import socket
import subprocess
import sys

from trimtab_sandbox.supervisor import free_port

DRAW_FIRST = """
import random, sys
from trimtab_sandbox.supervisor import free_port
draws, draw = [int(sys.argv[1])], random.randrange
random.randrange = lambda *span: draws.pop() if draws else draw(*span)
print(free_port())
"""


def test_a_port_that_is_given_but_not_yet_in_use_is_not_given_to_another_process():
    ours = free_port()
    assert int(subprocess.check_output([sys.executable, "-c", DRAW_FIRST, str(ours)])) != ours
    with socket.create_server(("127.0.0.1", ours)) as server:
        assert server.getsockname()[1] == ours
