"""Measurements that `make bench` prints. Each compares with a peer in the same run."""
