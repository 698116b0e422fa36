"""The count of changes that the safety net took back. Sizes and counts are taken back by different services."""

from prometheus_client import Counter

ROLLBACKS = Counter("trimtab_rollbacks_total", "Changes that did harm and were taken back.", ["what"])
