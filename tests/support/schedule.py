"""Which faults the chaos test strikes, at which moments and in what order."""

# How many of each (fault, moment) there are in a round of 1,000; cancels of a commit make up the rest.
# A commit is short, and is where a wrong order would show. The faults that take seconds are few.
ROUND = 1000
FILLER = ("cancel", "commit")
EVERYWHERE = {
    ("cancel", "load"): 120,
    ("cancel", "batch"): 100,
    ("kill_worker", "batch"): 40,
    ("kill_broker", "commit"): 10,
    ("change_leaders", "commit"): 5,
}
POSTGRES = {
    ("kill_backend", "commit"): 120,
    ("kill_backend", "load"): 40,
    ("kill_backend", "batch"): 40,
    ("kill_coordinator", "commit"): 60,
    ("kill_coordinator", "batch"): 20,
}
GREENPLUM = {
    ("kill_backend", "commit"): 50,
    ("kill_backend", "load"): 15,
    ("kill_backend", "batch"): 20,
    ("kill_coordinator", "commit"): 25,
    ("kill_segment_backend", "commit"): 20,
    ("kill_segment", "commit"): 15,
    ("fail_over", "commit"): 12,
    ("fail_over", "load"): 10,
}
# Loads fall behind under a quota, and few reach a commit, so its faults come together and soon end.
QUOTAS = 8
QUOTA = [(name, "load") for name in ("set_quota", "cancel", "change_quota", "kill_backend", "lift_quota")]


def schedule(chance, count, is_greenplum):
    """At least count pairs of a fault's name and a moment. Every kind comes once before any is repeated."""
    shares = EVERYWHERE | (GREENPLUM if is_greenplum else POSTGRES)
    shares[FILLER] = ROUND - sum(shares.values()) - QUOTAS * len(QUOTA)

    def shuffled(groups):
        return [kind for group in chance.sample(groups, len(groups)) for kind in group]

    order = shuffled([QUOTA, *([kind] for kind in shares)])
    count = max(count, len(order))
    while len(order) < count:
        order += shuffled(
            [QUOTA] * (QUOTAS - 1) + [[kind] for kind in shares for _ in range(shares[kind] - 1)]
        )
    return order[:count]
