"""How much throttling matters, as the share of a quota's periods that were throttled."""

NOTICEABLE = 0.05  # from here on, latency's tail grows
HEAVY = 0.25  # a threaded server's mean latency has more than doubled by then
