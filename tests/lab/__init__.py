"""The lab: software that we did not write, on a real kubelet, each managed workload beside an unmanaged twin.

`scenes` says what runs and what happens to it, `run` plays that on a cluster and fills a `record` for each workload,
`verdicts` judges the records, and `report` prints them. docs/lab.md is the manual.
"""
