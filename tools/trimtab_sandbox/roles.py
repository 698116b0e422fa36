"""Every service, in the order of the loop."""

from trimtab_contention.role import ROLE as CONTENTION
from trimtab_recommender.role import ROLE as RECOMMENDER
from trimtab_resizer.role import ROLE as RESIZER
from trimtab_watcher.role import ROLE as WATCHER

ROLES = (WATCHER, RECOMMENDER, CONTENTION, RESIZER)
