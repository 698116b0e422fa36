"""Spreads work through the period. A turn follows from the clock, so it survives a handover."""

import time


def until_turn(place: float, period: float) -> float:
    """Seconds until this share of a period has next gone by."""
    wait = (place * period - time.time()) % period
    return wait if wait > period / 4 else wait + period
