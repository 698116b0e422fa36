"""The slow law: requests from use alone, for workloads that have no latency target.

Every figure is a column with a row for each container that is sized on its own. CPU is in cores, memory in bytes and
time in Unix seconds. NaN is a missing sample, which is never taken for idleness.
"""

__all__: list[str] = []
