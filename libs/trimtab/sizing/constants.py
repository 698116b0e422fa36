"""Every figure that a guard goes by. CPU is in millicores.

A time is in seconds where the workload or Kubernetes sets it, and in periods where it counts turns of our own loop.
The laws' own figures stay beside their formulas.
"""

SMALLEST_CPU = 5  # the kernel enforces no less than 10m, so less would only mislead the scheduler

# Pace
LARGEST_DECREASE = 0.3  # in one step, so that a wrong estimate shows before it does harm
SPARSE_DECREASE = 0.1  # the same, where the mean rests on few requests
FEW_REQUESTS = 10  # in a window
LARGEST_GROWTH = 8  # times the size, so that one wild sample cannot take a node
LARGEST_SMALL_GROWTH = 1000  # or this much, for a pod that is too small to measure
UNPROVEN_GROWTH = 1.5  # with no usage to show that CPU is the limit, until growth is seen to help
IDLE_MARGIN = 1.2  # times the usage of a pod that has no requests
TRIM = 0.1  # of the size; a recommender that is behind puts off smaller changes
DECISION_LASTS_PERIODS = 1.5  # to the middle of the last period that it has to serve

# Holds
LEARNING_SAMPLES = 8  # so that a restart does not act on a first impression
USUAL_WINDOW_PERIODS = 3  # for a pod that has no sample yet
USAGE_ARRIVES_PERIODS = 30  # after a pod is ready; a rate needs two scrapes and its whole window
THROTTLED_HOLD = 0.05  # of quota periods; from here on, latency's tail grows
THINNED = 0.9  # of a pod's peers are left, so that its share is about to rise
REBALANCING_PERIODS = 8  # for which traffic may still go to pods that have left
FAILOVER_SECONDS = 1800  # for which a load that vanished is expected back
FAILOVER_RETURNED = 0.75  # of that load
UTILISATION_TOLERANCE = 1.1  # times a utilisation target, which is then missed; the HPA's is the same

# Threads
PLATEAU_SAMPLES = 3  # since usage can be a whole number of cores by chance
THREAD_MARGIN = 1.1  # times what the threads can use, so that they are not throttled

# Memory
RECENT_KILL_SECONDS = 600  # an older OOM kill says little about the present load
UNBOUNDED_MEMORY_GROWTH = 4  # times the template, for an SLA with no maximum; a leak must not take the node
