"""What the tests of scans, positions and transactions share."""

import concurrent.futures
import time

from sandboxlib.system import wait_until

COLUMNS = "id int, __partition int, __offset bigint, __timestamp bigint"
# Of a Load with the default size: its ids, and its positions before any has moved.
ALL = [*range(9)]
UNSET = [None] * 3


def numbered(start, stop):
    return [{"id": number} for number in range(start, stop)]


def ids(db, source, *parameters):
    """The sorted ids of a table, which may be followed by a WHERE clause."""
    return sorted(db.column(f"SELECT id FROM {source}", *parameters))


def in_background(function, *arguments):
    """Start a call on a thread, and return its future."""
    executor = concurrent.futures.ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


def wait_for_lock(db, session):
    """Return once the session is waiting for a lock."""
    query = "SELECT count(*) FROM pg_locks WHERE pid = %s AND NOT granted"
    wait_until(lambda: db.value(query, session.pid), "a session to wait for its turn", 30)


def transactional_producer(kafka, name):
    producer = kafka.producer({"transactional.id": name, "linger.ms": 1})
    producer.init_transactions(60)
    return producer


def produce_in_transaction(kafka, producer, topic, messages, end):
    """end is "commit", "abort" or None, to leave the transaction open."""
    before = sum(kafka.ends(topic))
    producer.begin_transaction()
    kafka.produce(topic, messages, producer=producer)
    if end:
        getattr(producer, f"{end}_transaction")(60)
        # The markers are written after the producer has its answer.
        markers = min(len(messages), len(kafka.partitions(topic)))
        wait_until(lambda: sum(kafka.ends(topic)) >= before + len(messages) + markers, "the markers")


def ends_early(call, patience=20):
    """Return the call's result; it must not sit out a timeout that is far beyond the patience."""
    started = time.monotonic()
    result = call()
    assert time.monotonic() - started < patience
    return result


class Load:
    """A topic, a table that keeps its position in it, and a target table."""

    def __init__(self, workspace, kafka, server, group, storage, partitions=3, count=9, **options):
        self.db, self.kafka, self.server, self.group = workspace.db, kafka, server, group
        self.topic = kafka.topic(partitions, numbered(0, count), config=options.pop("config", ()))
        self.options = {"consumer_group": group, "offset_storage": storage} | options
        self.table = workspace.table(COLUMNS, self.topic, server, **self.options)
        self.target = f"{self.table}_target"
        self.db.run(f"CREATE TABLE {self.target} (id int)")
        self.insert = f"INSERT INTO {self.target} SELECT id FROM {self.table}"

    def produce(self, start, stop, **options):
        self.kafka.produce(self.topic, numbered(start, stop), **options)

    def create_batch(self, column=None):
        """The function batch(). Greenplum lets one read a table for an INSERT only in an init plan."""
        place = "EXECUTE ON INITPLAN" * ("Greenplum" in self.db.value("SELECT version()"))
        self.db.run(f"""CREATE FUNCTION batch() RETURNS SETOF {"int" if column else self.table} {place}
            LANGUAGE sql AS 'SELECT {column or "*"} FROM {self.table}'""")

    def read(self, where="true", db=None):
        return ids(db or self.db, f"{self.table} WHERE {where}")

    def loaded(self):
        return ids(self.db, self.target)

    def call(self, function, *arguments, db=None):
        marks = ", ".join(["%s"] * (3 + len(arguments)))
        statement = f"SELECT * FROM kafka.{function}({marks})"
        return (db or self.db).rows(statement, self.server, self.group, self.topic, *arguments)

    def positions(self, db=None):
        return [row[1] for row in self.call("consumer_lag", db=db)]

    def notice(self, db=None):
        """Why the latest statement left the position where it was."""
        (notice,) = [notice for notice in (db or self.db).notices if "stays" in notice]
        assert self.group in notice and self.topic in notice
        return notice.message
