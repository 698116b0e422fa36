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
FUTILE_MARGIN = 2  # times its work, which a slow pod keeps for when what it waits for recovers
FUTILE_BEYOND = 1.25  # times what it keeps; less is not worth a resize of a pod that is in trouble
IDLE_MARGIN = 1.2  # times the usage of a pod that has no requests
TRIM = 0.1  # of the size; a recommender that is behind puts off smaller changes
DECISION_LASTS_PERIODS = 1.5  # to the middle of the last period that it has to serve

# Holds
LEARNING_SAMPLES = 8  # so that a restart does not act on a first impression
USUAL_WINDOW_PERIODS = 3  # for a pod that has no sample yet
USAGE_ARRIVES_PERIODS = 30  # after a pod is ready; a rate needs two scrapes and its whole window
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
OOM_FLOOR_SECONDS = 7 * 86_400  # for which memory that we took is not taken again; a peak may come once a week

# Floors
FLOOR_SHARE = 0.25  # of the template, which is the only word that its owner has given on what it needs
FLOOR_CPU = 100  # a quota of 10 ms in each 100 ms, in which an interpreter or a JVM still answers a probe
BURSTABLE_FLOOR_CPU = 25  # its weight on a busy node; it has its template's limit to burst in
FLOOR_KEPT_EACH_HOUR = 0.9  # of a floor that harm has set, so half is left after a night

# Bursts
BURST_SPREAD = 0.08  # cores; one deviation for requests of 8 ms, which leaves a sixth of the periods throttled
UNSEEN_BURST_SPREAD = 0.16  # the same where throttling cannot be seen, and so would not be answered
BURSTS_MATTER_UNDER = 1000  # from a whole core on, a request runs at full speed and the laws' margins suffice
STEP = 5  # times the use, which a small pod outlasts; usage is up to a minute late, and probes kill in 30 s
STEP_CPU = 250  # the most that is held for that
STEP_SHARE = 0.45  # of the template; the most that is held for that, so that over half is still saved
RECENT_USE_PERIODS = 24  # two minutes by default: a quiet minute, and the window that averages over it
USE_BAND = (0.85, 1.08)  # times the recent use; a change within it is not worth a resize
BACKGROUND_BAND = (1.05, 1.4)  # times the usage that requests do not explain; within it a size stays

# Pressure
SMALLEST_QUOTA = 10  # the kernel's, whatever the limit says
AT_LIMIT = 0.9  # of the limit, or half way from the target utilisation to all of it
MOSTLY_IDLE = 0.5  # of the limit
STALLED = 0.5  # of quota periods; by then it is six times as long
THROTTLED_GROWTH = 1.5
STALL_GROWTH = 2  # usage hides the demand, so only a large step finds it soon
FLOOR_AFTER_THROTTLING = 1.25  # times the limit, or it would shrink straight back

# With a node agent
MOMENT = 0.6  # of a period; a shorter reading is of the second in which a stall began
AGENT_AWAY_SECONDS = 180  # after which the margins for late usage apply again; a restart or an upgrade takes less
WATCHED_BURST_SPREAD = 0.1  # cores; a stall is answered by growing, so it should be rare under a steady load
WATCHED_USE_PERIODS = 6  # a load that returns is answered in seconds, so it need not be waited for as long
WATCHED_GROWTH = 1.1  # times what the recent use calls for; a trend need not be guessed at, since a stall is told
STARVED = 0.7  # of quota periods; there is a backlog, so the use says nothing of the demand
NEARLY_ALL = 0.8  # of the quota
SHORT_WAIT = 0.03  # of a period's time; a quiet container has so few quota periods that one is a large share
LONG_WAIT = 0.2  # of one second
CROWDED = 0.25  # of the time, spent waiting for a CPU and not behind a quota
BUSY_NODE, FULL_NODE = 0.8, 0.95  # of its CPU time
UNSEEN_CROWDING_GROWTH = 1.5  # times the use
FURTHER_GROWTH = 1.5  # for a stall that outlasts its first answer, which may be only the backlog
DRAINING_PERIODS = 2.5  # after a stall, in which the use includes the work that had queued
RELIEF_PERIODS = 6  # for which the answer to a stall is kept, until the laws have seen the new load
MEMORY_PRESSURE = 0.05  # of the time, spent waiting for memory
MEMORY_LEAD_PERIODS = 2  # to the next reading, and through a resize
LARGEST_MEMORY_LEAD = 1.25  # times the limit, since a rise may end at any moment
CACHE_KNOWN_SECONDS = 3600  # after an agent's last reading; a leak could hide behind the cache for ever
SAME_KILL_SECONDS = 30  # between an agent's word of a kill and the kubelet's

# Lulls
LULL_BEGINS = 0.5  # of the usual rate
SILENCE = 0.2  # of the usual rate
LULL_PERIODS = 24  # for which silence shrinks nothing, and for which a return is no surge
LONGEST_LULL_SECONDS = 600  # after which the low rate is the usual one
RETURN_MARGIN = 1.5  # times the usual rate and size; beyond it the load is new

# The safety net
PROBE_FAILURE_SECONDS = 60  # for which one failed probe keeps the template's CPU; three in 30 s restart a container
VERDICT_SECONDS = 90  # to wait for the usage that could clear us of a failure
BLAME_PERIODS = 24  # after a shrink, in which a miss may be its doing; the samples may be that late
SAME_LOAD = 1.05  # times the load at the shrink; more than that explains a miss by itself
RESTORED_PERIODS = 12  # for which a size that was taken back stays, until the samples show it
FLOOR_AFTER_FAILURE = 1.5  # times the size at which it failed
FLOOR_AFTER_SLOWDOWN = 1.15  # times the size at which it missed its target

# What is stored
CHECKPOINT_SECONDS = 300  # at least, between two writes that can wait
NOTABLE_PEAK = 1.1  # times the stored peak; less is within the margins that are put on it
KEPT_REVISIONS = 10  # as many as a Deployment keeps by default
