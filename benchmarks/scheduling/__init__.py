"""Holds the numpy scheduler against the real one: for agreement, and for speed."""
