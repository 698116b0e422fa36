"""The parameter PortProtocols, which lists the ports of a server's Service."""

from collections import Counter
from collections.abc import Mapping

from trimtab.api.schema import Json
from trimtab_gameserver.networks.network import Parameters


class ServicePorts:
    def __init__(self, given: Parameters) -> None:
        items = [item.with_protocols() for parameter in given.required("PortProtocols") for item in parameter.items()]
        pairs = dict.fromkeys((port.port(), each) for port, protocols in items for each in protocols)
        uses = Counter(port for port, _ in pairs)
        self.numbers = list(uses)
        self.by_name = {
            f"{port}-{protocol.lower()}" if uses[port] > 1 else str(port): (port, protocol) for port, protocol in pairs
        }

    def entries(self, outside: Mapping[int, int]) -> list[Json]:
        """For the Service's spec. A port that is not in `outside` has the same number there."""
        return [
            {"name": name, "port": outside.get(port, port), "targetPort": port, "protocol": protocol}
            for name, (port, protocol) in self.by_name.items()
        ]
