"""Walks the slow law and its peers over recorded usage, and scores the requests that each would have set."""
