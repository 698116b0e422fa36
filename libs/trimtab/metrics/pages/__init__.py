"""Samples from the Prometheus page that a pod serves itself.

`presets` says which metrics to read, and `exposition` picks their lines from the page as it arrives. `roles` tells
requests from health checks and failures. `totals` gathers one page's counters, `increase` subtracts the page before,
and `window` makes a sample of the last few increases. Only `scraper` does I/O.
"""
