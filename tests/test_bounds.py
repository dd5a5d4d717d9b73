"""Conditions on __partition, __offset and __timestamp."""

import random
import re

import pytest

from support.client import Message
from support.loads import COLUMNS, ids, numbered

T0 = 1_790_000_000_000


def fetched(db, query):
    (line,) = [line for line in db.column(f"EXPLAIN ANALYZE {query}") if "Kafka Messages" in line]
    return int(re.search(r"\d+", line)[0])


def random_condition(rng, depth=0):
    if depth < 3 and rng.random() < 0.5:
        parts = [random_condition(rng, depth + 1) for _ in range(rng.randint(2, 3))]
        return rng.choice(["", "", "", "NOT "]) + "(" + rng.choice([" AND ", " OR "]).join(parts) + ")"

    column, top = rng.choice([("__partition", 5), ("__offset", 22), ("__timestamp", 100), ("id", 80)])

    def value():
        number = rng.randint(-1, top) + (T0 if column == "__timestamp" else 0)
        spellings = ["{}", "{}", "({})::bigint", "{}.5", "(SELECT {})", "({} + 0 * length(current_user))"]
        extremes = ["NULL::bigint", "9223372036854775807", "(-9223372036854775807 - 1)"]
        return rng.choice(extremes) if rng.random() < 0.05 else rng.choice(spellings).format(number)

    operator = rng.choice(["=", "<", "<=", ">", ">=", "<>"])
    return rng.choice(
        [
            f"{column} {operator} {value()}",
            f"{value()} {operator} {column}",
            f"{column} BETWEEN {value()} AND {value()}",
            f"{column} IN ({value()}, {value()}, {value()})",
            f"{column} {operator} {rng.choice(['ANY', 'ALL'])} (ARRAY[{value()}, {value()}])",
        ]
    )


@pytest.mark.parametrize("skew", [None, 40])
def test_the_result_equals_that_of_filtering_a_full_scan(db, kafka, table, skew):
    rng = random.Random(1)
    messages = [Message({"id": n}, timestamp=T0 + n + rng.randint(-20, 20)) for n in range(80)]
    t = table(COLUMNS, kafka.topic(4, messages), timestamp_skew_ms=skew)
    db.run(f"CREATE TABLE everything AS SELECT * FROM {t}")
    sizes = set()
    for _ in range(120):
        condition = random_condition(rng)
        expected = ids(db, f"everything WHERE {condition}")
        assert ids(db, f"{t} WHERE {condition}") == expected, condition
        sizes.add(len(expected))
    assert len(sizes) > 15


def test_only_what_the_bounds_allow_is_fetched(db, kafka, table):
    t = table(COLUMNS, kafka.topic(4, [Message({"id": n}, timestamp=T0 + n) for n in range(40)]))
    db.run(f"PREPARE p(int[], bigint) AS SELECT * FROM {t} WHERE __partition = ANY ($1) AND __offset > $2")
    for condition, count in [
        ("__partition = 1", 10),
        ("__partition IN (0, 3, 9)", 20),
        ("__partition >= 3 AND id > 0", 10),
        ("__offset BETWEEN 2 AND 4", 12),
        ("__offset IN (3, 4)", 8),
        ("(__partition = 0 AND __offset >= 8) OR (__partition = 1 AND __offset < 3)", 5),
        ("__offset < length(substr(current_user, 1, 2))", 8),
        ("__offset >= (SELECT count(*) + 8 FROM pg_class WHERE relname = 'pg_class')", 4),
        (f"__timestamp >= {T0 + 30}", 10),
        (f"__timestamp > extract(epoch FROM to_timestamp({T0 // 1000})) * 1000 + 33", 8),
        (f"__timestamp >= {T0 + 1000}", 0),
    ]:
        assert fetched(db, f"SELECT * FROM {t} WHERE {condition}") == count, condition
    for _ in range(7):
        assert fetched(db, "EXECUTE p('{1,2}', 6)") == 6


def test_an_upper_bound_on_time_ends_the_read_once_the_skew_is_known(db, kafka, table):
    times = [0, 10, 25, 20, 30, 31, 40, 50]
    topic = kafka.topic(1, [Message({"id": n}, timestamp=T0 + n) for n in times])
    for skew, condition, expected, count in [
        (None, f"<= {T0 + 20}", [0, 10, 20], 8),
        (5, f"<= {T0 + 20}", [0, 10, 20], 4),
        (10, f"<= {T0 + 20}", [0, 10, 20], 5),
        (10, f"< {T0 + 20}", [0, 10], 4),
        (5, f"= {T0 + 20}", [20], 2),
        (5, f"<= {T0 + 20}.5", [0, 10, 20], 4),
        (0, f"BETWEEN {T0 + 30} AND (SELECT {T0 + 40})", [30, 31, 40], 3),
        (5, "< 'NaN'::float8", sorted(times), 8),
        (5, "<= 9223372036854775807", sorted(times), 8),
        (5, "< -1", [], 0),
    ]:
        query = f"{table(COLUMNS, topic, timestamp_skew_ms=skew)} WHERE __timestamp {condition}"
        assert ids(db, query) == expected, condition
        assert fetched(db, f"SELECT * FROM {query}") == count, condition

    t = table("id int, __timestamp timestamptz", topic, timestamp_skew_ms=5, end_offset="none")
    query = f"{t} WHERE __timestamp < to_timestamp({T0 // 1000}) + interval '21 ms'"
    assert ids(db, query) == [0, 10, 20] and fetched(db, f"SELECT * FROM {query}") == 4
    assert f"__timestamp < {T0 + 21}" in "".join(db.column(f"EXPLAIN SELECT * FROM {query}"))


def test_a_timestamptz_column_seeks_too(db, kafka, table):
    day = 86_400_000
    midnight = T0 // day * day
    topic = kafka.topic(1, [Message({"id": n}, timestamp=midnight + n * day // 2) for n in range(6)])
    t = table("id int, __timestamp timestamptz", topic)
    db.run("SET timezone = 'UTC'")
    for cast in "timestamptz", "timestamp", "date":
        query = f"{t} WHERE __timestamp >= to_timestamp({(midnight + day) // 1000})::{cast}"
        assert ids(db, query) == [2, 3, 4, 5]
        assert fetched(db, f"SELECT * FROM {query}") == 4
    assert ids(db, f"{t} WHERE __timestamp > '-infinity'") == [*range(6)]
    assert ids(db, f"{t} WHERE __timestamp >= 'infinity'") == []


def test_bad_messages_outside_the_bounds_are_not_read(db, kafka, table):
    t = table(COLUMNS, kafka.topic(1, ["bad", *numbered(1, 3), "bad"]))
    assert ids(db, f"{t} WHERE __offset BETWEEN 1 AND 2") == [1, 2]
