"""Loaders, sinks and sources race while servers fail. None may lose a message, and most may repeat none.

`make chaos` runs this at length. The seed fixes the order of the faults, but not their timing.
"""

import json
import os
import random
import time
from collections import Counter, defaultdict

import pytest

from sandboxlib.database import Database
from sandboxlib.system import end_daemons
from support.client import Client
from support.faults import Faults
from support.publishers import Publishers
from support.quota import BROKER_PROPERTIES
from support.race import PARTITIONS, Race
from support.schedule import schedule
from support.sinks import BUCKETS, WORKERS, Sinks
from support.workspace import Workspace

# Every kind comes once, however few are asked for.
FAULTS = int(os.environ.get("CHAOS_FAULTS", "0"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
# Each worker must write rows in every run of so many faults.
FAULTS_A_CHECK = 50


@pytest.fixture
def database(sandbox, segments):
    """As private_database, but with mirrors on Greenplum."""
    folder = sandbox.scratch("database")
    try:
        database = Database.create(folder, sandbox.database.installation, segments, mirrored=True)
        database.sql("CREATE EXTENSION kafka_fdw")
        yield database
    finally:
        end_daemons(folder)


def strike(fault, moment, race, sinks, chance):
    """Returns the Statement that was running."""
    while True:
        statement = sinks.wait_for_batch() if moment == "batch" else race.wait_for(moment)
        time.sleep(10 ** chance.uniform(-4, -1.7))
        if not statement.is_over and fault(statement):
            return statement


def strike_all(order, faults, race, sinks):
    """Returns the Statements of each kind of fault, and the seconds from them until loads went on."""
    chance = random.Random(SEED)
    struck, seconds = defaultdict(list), Counter()
    began = checked = time.time()
    next_check = min(FAULTS_A_CHECK, len(order) // 2)
    for number, (name, moment) in enumerate(order, 1):
        started = time.monotonic()
        fault = getattr(faults, name)
        sinks.tend()
        faults.prepare(fault)
        struck[name, moment].append(strike(fault, moment, race, sinks, chance))
        if not faults.quota.rate:
            race.wait_for("commit")
        seconds[name, moment] += time.monotonic() - started
        if number >= next_check and not faults.quota.rate:
            sinks.wait_for_each_worker(since=checked)
            checked, next_check = time.time(), next_check + FAULTS_A_CHECK
            print(f"{number} faults in {checked - began:.0f} s")
    return struck, seconds


def print_faults(struck, seconds):
    print(f"seed {SEED}, {sum(map(len, struck.values()))} faults")
    print(f"{'fault':22}{'moment':8}{'count':>6}{'disturbed':>10}{'seconds each':>14}")
    for (name, moment), statements in sorted(struck.items()):
        disturbed = "" if moment == "batch" else sum(statement.was_disturbed for statement in statements)
        each = seconds[name, moment] / len(statements)
        print(f"{name:22}{moment:8}{len(statements):6}{disturbed:>10}{each:14.2f}")


def expected_rows(messages):
    """All of them, and the last of each key."""
    values = [(m.partition(), m.offset(), json.loads(m.value())) for m in messages]
    rows = [(value["key"], (partition, offset, value["n"])) for partition, offset, value in values]
    return Counter(row for _, row in rows), Counter(dict(rows).values())


@pytest.mark.timeout(600 + 10 * FAULTS)
def test_no_fault_loses_or_repeats_a_message(database, private_kafka):
    cluster = private_kafka(3, properties={"auto.leader.rebalance.enable": "false", **BROKER_PROPERTIES})
    client = Client(cluster.bootstrap)
    topic = client.topic(PARTITIONS)
    workspace = Workspace(port=database.coordinator.port)
    server = workspace.server(cluster.bootstrap)
    race = Race(workspace, server, client, topic, SEED)
    sinks = Sinks(workspace, server, topic, database, race.connect)
    publishers = Publishers(workspace, server, client, sinks.owner, bool(database.segments), race.connect)
    workspace.close_sessions()
    faults = Faults(random.Random(SEED), database, cluster, client, sinks)
    order = schedule(random.Random(SEED), FAULTS, is_greenplum=bool(database.segments))

    with race.running(), publishers.running():
        race.wait_for("commit")
        began = time.time()
        struck, seconds = strike_all(order, faults, race, sinks)
        ended = time.time()
        faults.quota.lift()
        faults.wait_for_kafka()

    loaded = race.finish() | sinks.finish(client.ends(topic))
    print(publishers.check())
    sent, latest = expected_rows(client.consume(topic))
    expected = {name: latest if name in ("upsert", "distinct") else sent for name in loaded}
    lost = {name: (expected[name] - rows).total() for name, rows in loaded.items()}
    repeated = {name: (rows - expected[name]).total() for name, rows in loaded.items()}
    batches = sinks.batches(began, ended)
    pauses = faults.quota.pauses
    print_faults(struck, seconds)
    print(f"loads: {race.outcomes}")
    print(f"batches during the faults: {batches}; failed tasks: {sinks.failures}")
    print(f"{len(pauses)} limits throttled, with pauses of {min(pauses):.2f} to {max(pauses):.2f} s")
    print(f"{len(sent)} messages; lost: {lost}; repeated: {repeated}")

    assert race.acknowledged and race.acknowledged <= {n for _, _, n in sent}
    assert {"table", "kafka", "insert", "upsert", "bulk"} <= lost.keys()
    assert {*lost.values()} == {count for name, count in repeated.items() if name != "kafka"} == {0}
    buckets = [[n for _, _, n in sent if n % BUCKETS == bucket] for bucket in range(BUCKETS)]
    assert sinks.totals() == [(len(numbers), sum(numbers)) for numbers in buckets]
    assert loaded["kafka"].keys() == sent.keys()
    assert {worker for counts in batches.values() for worker in counts} == {*WORKERS}
    assert sinks.failures == []
    for process in database.servers:
        assert b"signal 11" not in process.log.read_bytes(), f"a backend crashed: see {process.log}"
