"""Loaders race while servers are killed: 'table' must load each message once, and 'kafka' must lose none.

`make chaos` runs this at length. The seed fixes the order of the faults, but not their timing.
"""

import contextlib
import itertools
import os
import queue
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.client import Client
from support.faults import Faults
from support.session import Session
from support.workspace import Workspace

FAULTS = int(os.environ.get("CHAOS_FAULTS", "10"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
LOADERS = 4
STORES = ("table", "kafka")
COLUMNS = "__partition int, __offset bigint, n int"
# Loads of each kind share their store's group.
KINDS = {
    "all": {},
    "capped": {"max_messages": 20},
    "waiting": {"end_offset": "none", "batch_timeout_ms": 50},
}


class Race:
    """A producer and loaders, each for a thread of its own."""

    def __init__(self, client, topic, port, schema):
        self._client, self._topic, self._port, self._schema = client, topic, port, schema
        self.over = threading.Event()
        self.acknowledged = set()
        self.outcomes = [Counter() for _ in range(LOADERS)]
        self._moments = queue.SimpleQueue()

    def produce(self):
        def note(error, message):
            if not error:
                self.acknowledged.add(int(message.key()))

        producer = self._client.producer({"enable.idempotence": True, "log_level": 0})
        for n in itertools.count():
            producer.produce(self._topic, f'{{"n": {n}}}', str(n), on_delivery=note)
            producer.poll(0)
            if self.over.wait(0.004):
                break
        assert producer.flush(60) == 0

    def connect(self):
        session = Session(port=self._port)
        session.run(f"SET search_path = {self._schema}; SET statement_timeout = '30s'")
        return session

    def load(self, number):
        chance = random.Random(f"{SEED} {number}")
        while not self.over.wait(0.1):
            try:
                with contextlib.closing(self.connect()) as session:
                    while not self.over.wait(chance.uniform(0, 0.05)):
                        self.outcomes[number][self._load_once(session, chance)] += 1
            except psycopg.Error as error:
                self.outcomes[number][error.sqlstate or "disconnected"] += 1

    def _load_once(self, session, chance):
        store = chance.choice(STORES)
        session.run("BEGIN")
        self._moments.put(("load", session.pid))
        session.run(f"INSERT INTO by_{store} SELECT * FROM {store}_{chance.choice(list(KINDS))}")
        if chance.random() < 0.1:
            session.run("ROLLBACK")
            return "rolled back"
        self._moments.put(("commit", session.pid))
        session.run("COMMIT")
        return "committed"

    def wait_for(self, wanted):
        """The id of the next backend to begin a "load" or a "commit"."""
        self._moments = queue.SimpleQueue()
        deadline = time.monotonic() + 120
        while True:
            moment, backend = self._moments.get(timeout=120)
            if moment == wanted:
                return backend
            assert time.monotonic() < deadline, f"loads have stopped working: {self.outcomes}"


def strike(race, faults, chance):
    """Most faults are aimed at a commit, which is short and is where a wrong order would show."""
    struck = Counter()
    for fault in faults.schedule(FAULTS):
        faults.prepare(fault)
        while True:
            backend = race.wait_for("commit")
            if chance.random() < 0.3:
                backend = race.wait_for("load")
            time.sleep(10 ** chance.uniform(-4, -1.7))
            if fault(backend):
                break
        struck[fault.__name__] += 1
    race.wait_for("commit")
    return struck


@pytest.mark.timeout(240 + 10 * FAULTS)
def test_no_fault_loses_or_repeats_a_message(private_database, private_kafka):
    database = private_database
    cluster = private_kafka(3, properties={"auto.leader.rebalance.enable": "false"})
    client = Client(cluster.bootstrap)
    topic = client.topic(6)
    workspace = Workspace(port=database.coordinator.port)
    server = workspace.server(cluster.bootstrap)
    for store in STORES:
        workspace.db.run(f"CREATE TABLE by_{store} ({COLUMNS})")
        for kind, options in KINDS.items():
            positions = {"offset_storage": store, "consumer_group": store}
            workspace.table(COLUMNS, topic, server, f"{store}_{kind}", **positions, **options)
    workspace.db.close()

    race = Race(client, topic, database.coordinator.port, workspace.schema)
    faults = Faults(random.Random(SEED), database, cluster, client)
    with ThreadPoolExecutor(LOADERS + 1) as pool:
        runners = [pool.submit(race.produce), *(pool.submit(race.load, n) for n in range(LOADERS))]
        try:
            struck = strike(race, faults, random.Random(SEED))
            faults.wait_for_kafka()
        finally:
            race.over.set()
    for runner in runners:
        runner.result()

    loaded = {}
    with contextlib.closing(race.connect()) as session:
        for store in STORES:
            session.run(f"INSERT INTO by_{store} SELECT * FROM {store}_all")
            loaded[store] = Counter(session.rows(f"SELECT * FROM by_{store}"))
    sent = Counter((m.partition(), m.offset(), int(m.key())) for m in client.consume(topic))
    lost = {store: (sent - rows).total() for store, rows in loaded.items()}
    repeated = {store: (rows - sent).total() for store, rows in loaded.items()}
    print(f"\nseed {SEED}, {struck.total()} faults: {dict(struck)}")
    print(f"loads: {dict(sum(race.outcomes, Counter()))}")
    print(f"{len(sent)} messages; lost: {lost}; repeated: {repeated}")

    assert race.acknowledged and race.acknowledged <= {n for _, _, n in sent}
    assert lost == {"table": 0, "kafka": 0}
    assert repeated["table"] == 0
    assert loaded["kafka"].keys() == sent.keys()
    for process in database.servers:
        assert b"signal 11" not in process.log.read_bytes(), f"a backend crashed: see {process.log}"
