from trimtab.scheduling import Arguments, Plugin, Reach, Rejection


class Thrifty(Plugin):
    """Refuses nodes above a price, and prefers the cheapest."""

    reach = Reach.NODE

    class Args(Arguments):
        most_cents: int = 100

    def filter(self, pod, nodes):
        return [Rejection(nodes.map(price) > self.args.most_cents, "node(s) cost too much", unresolvable=True)]

    def score(self, pod, nodes):
        return (100 - nodes.map(price)).clip(0, 100)


def price(node):
    return int(node.metadata.labels.get("example.com/cents-per-hour", 0))
