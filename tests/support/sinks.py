"""Two workers that serve sinks of each kind while faults strike."""

import contextlib
import signal
import time
from collections import Counter

import psycopg

from sandboxlib.worker import Worker
from support.connectors import Connector
from support.race import COLUMNS, Statement

WORKERS = ("worker1", "worker2")
BUCKETS = 7
KEEP_TOTALS = """UPDATE totals SET count = count + more, sum = sum + added
    FROM (SELECT bucket, count(*) AS more, sum(n) AS added FROM batch GROUP BY 1) b
    WHERE b.bucket = totals.bucket"""
MODES = {
    "insert": {"mapping.bucket": f"n % {BUCKETS}", "after.batch": KEEP_TOTALS},
    "upsert": {"insert_mode": "upsert", "pk_fields": "key"},
    # Its batches end before the partitions do, and some have rows that the table refuses.
    "bulk": {"table_name": "accepted", "batch_size": 500, "errors_tolerance": "all"},
    # On PostgreSQL, full batches of distinct keys are upserted as they are read.
    "distinct": {"insert_mode": "upsert", "pk_fields": "key", "batch_size": 20},
}
# Which worker wrote a row, and in which batch.
ORIGIN = "worker text DEFAULT current_setting('application_name'), batch timestamptz DEFAULT now()"
ACCEPTED_OR_NOT = """SELECT __partition, __offset, n, worker, batch FROM accepted UNION ALL
    SELECT "partition", "offset", (convert_from(value, 'UTF8')::json->>'n')::bigint, NULL, NULL
    FROM kafka.dead_letters"""


class Sinks:
    """Each is named for its mode, has its rows in by_<mode>, and belongs to an ordinary role."""

    def __init__(self, workspace, server, topic, database, connect):
        self._database, self._connect = database, connect
        self.owner = workspace.role()
        self._workers = {name: Worker(database.folder / name) for name in WORKERS}
        self._modes = [mode for mode in MODES if mode != "distinct" or not database.segments]
        self._start_at = dict.fromkeys(WORKERS, 0)
        # The errors of the tasks that had to be restarted.
        self.failures = []

        source = workspace.table(f"{COLUMNS}, key int", topic, server)
        workspace.db.run(f"GRANT SELECT ON {source} TO {self.owner}")
        db = workspace.connect(user=self.owner)
        storage = "WITH (appendonly = true)" if database.segments else ""
        db.run(f"CREATE TABLE by_insert ({COLUMNS}, bucket int, {ORIGIN}) {storage}")
        db.run("CREATE TABLE totals (bucket int, count bigint, sum bigint)")
        db.run(f"INSERT INTO totals SELECT generate_series(0, {BUCKETS - 1}), 0, 0")
        for name in ("by_upsert", "by_distinct"):
            db.run(f"CREATE TABLE {name} ({COLUMNS}, key int PRIMARY KEY, {ORIGIN})")
        db.run(f"CREATE TABLE accepted ({COLUMNS}, {ORIGIN}, CHECK (n % 100 <> 7)) {storage}")
        db.run(f"CREATE VIEW by_bulk AS {ACCEPTED_OR_NOT}")
        for mode in self._modes:
            Connector(db, "sink", source, f"by_{mode}", mode, tasks_max=2, **MODES[mode])
        self._start_workers()

    def _start_workers(self):
        for name, worker in self._workers.items():
            if not worker.pid and time.monotonic() >= self._start_at.get(name, float("inf")):
                del self._start_at[name]
                arguments = (f"--dbname=user={self.owner}", f"--worker-id={name}", "--jobs=2")
                worker.start(self._database, *arguments)

    def kill_worker(self, name, seconds):
        """It stays away for at least that long."""
        self._workers[name].kill()
        self._start_at[name] = time.monotonic() + seconds

    def tend(self):
        """Start the killed workers that are due. No other may have ended."""
        self._start_workers()
        for name, worker in self._workers.items():
            assert worker.pid or name in self._start_at, f"a worker ended by itself: see {worker.log}"

    def _restart_failed_tasks(self, session):
        failed = session.rows(
            "SELECT connector, task, error FROM kafka.connector_tasks WHERE state = 'FAILED'"
        )
        for connector, task, error in failed:
            session.run("SELECT kafka.restart_connector(%s, %s)", connector, task)
            self.failures.append(error)

    def _wait(self, look, what, pause=0.1):
        """Returns the first true result of look(session), through any loss of the database."""
        deadline = time.monotonic() + 120
        error = None
        while time.monotonic() < deadline:
            self.tend()
            try:
                with contextlib.closing(self._connect()) as session:
                    until = time.monotonic() + 1
                    while time.monotonic() < until:
                        if found := look(session):
                            return found
                        time.sleep(pause)
                    self._restart_failed_tasks(session)
            except psycopg.Error as caught:
                error = caught
                time.sleep(0.1)
        raise AssertionError(f"waited in vain for {what}; last error: {error}; failures: {self.failures}")

    def wait_for_batch(self):
        """The Statement of a batch that is running."""
        query = (
            "SELECT pid, application_name FROM pg_stat_get_activity(NULL) WHERE state = 'active'"
            " AND query LIKE '%kafka._run_task(%' AND pid <> pg_backend_pid() ORDER BY random()"
        )
        return Statement("batch", *self._wait(lambda session: session.rows(query), "a batch", 0.005)[0])

    def wait_for_each_worker(self, since):
        """Until each has committed rows in a batch that began after that time."""
        query = " UNION ".join(
            f"SELECT worker FROM by_{m} WHERE batch > to_timestamp({since})" for m in self._modes
        )
        self._wait(lambda session: {*session.column(query)} == {*WORKERS}, "rows from each worker")

    def batches(self, since, until):
        """How many each worker committed to each sink between those times."""
        with contextlib.closing(self._connect()) as session:
            return {
                mode: dict(
                    session.rows(
                        f"SELECT worker, count(DISTINCT batch) FROM by_{mode}"
                        f" WHERE batch BETWEEN to_timestamp({since}) AND to_timestamp({until})"
                        " GROUP BY 1 ORDER BY 1"
                    )
                )
                for mode in self._modes
            }

    def totals(self):
        """What after.batch has kept: the count and the sum of n in each bucket."""
        with contextlib.closing(self._connect()) as session:
            return session.rows("SELECT count, sum FROM totals ORDER BY bucket")

    def finish(self, ends):
        """Wait for the topic's ends, and stop the workers. Returns the rows of each sink, counted."""

        def have_ended(session):
            query = "SELECT max(__offset) + 1 FROM by_{} GROUP BY __partition ORDER BY __partition"
            return all(session.column(query.format(mode)) == ends for mode in self._modes)

        self._wait(have_ended, "the sinks to reach the topic's end")
        for worker in self._workers.values():
            worker.end(signal.SIGTERM)
        with contextlib.closing(self._connect()) as session:
            return {
                m: Counter(session.rows(f"SELECT __partition, __offset, n FROM by_{m}")) for m in self._modes
            }
