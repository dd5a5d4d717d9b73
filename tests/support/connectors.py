"""Connectors and their workers."""

import base64
import contextlib
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from sandboxlib.system import wait_until
from support import unique
from support.session import Session

UNCHANGED = "__debezium_unavailable_value"
UPSERT = {"insert_mode": "upsert", "pk_fields": "id", "delete_enabled": True}
# For a test with the fixture "sink" that no storage could change.
heap_only = pytest.mark.parametrize("create_table", [""], indirect=True, ids=["heap"])


def event(op, **row):
    """A change event as Debezium writes it without a schema."""
    return {"op": op, "before": row if op == "d" else None, "after": None if op in "dt" else row}


@contextlib.contextmanager
def own_database(with_extension=True):
    name = unique("db")
    with contextlib.closing(Session()) as admin:
        admin.run(f"CREATE DATABASE {name} TEMPLATE template0")
        if with_extension:
            with contextlib.closing(Session(dbname=name)) as session:
                session.run("CREATE EXTENSION kafka_fdw")
        yield name
        admin.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", name)
        admin.run(f"DROP DATABASE {name}")


class Connector:
    """Underscores in the settings' names stand for dots, unless they have dots."""

    def __init__(self, db, kind, foreign_table, table, name=None, **settings):
        self.db = db
        self.name = name or unique("connector")
        self.config = {"connector.class": kind, "foreign.table": foreign_table, "table.name": table}
        self.config = {key: value for key, value in self.config.items() if value}
        self.call("create_connector", self._with(settings))

    def _with(self, settings):
        self.config |= {
            key if "." in key else key.replace("_", "."): value for key, value in settings.items()
        }
        return json.dumps(self.config)

    def call(self, function, *arguments):
        return self.db.value(f"SELECT kafka.{function}(%s{', %s' * len(arguments)})", self.name, *arguments)

    def error(self, function, *arguments):
        return self.db.error(f"SELECT kafka.{function}(%s{', %s' * len(arguments)})", self.name, *arguments)

    def alter(self, **settings):
        self.call("alter_connector", self._with(settings))

    def run(self):
        return self.call("run_connector")

    def drain(self):
        return sum(iter(self.run, 0))

    def status(self, column="state"):
        return self.db.value(f"SELECT {column} FROM kafka.connector_status WHERE name = %s", self.name)

    def topics(self, columns):
        query = (
            f'SELECT {columns} FROM kafka.connector_topics WHERE connector = %s ORDER BY topic COLLATE "C"'
        )
        return self.db.rows(query, self.name)

    def wait_for(self, value, column="state"):
        wait_until(lambda: self.status(column) == value, f"{column} {value}", 60)

    def dead_letters(self, columns='"offset"'):
        query = (
            f'SELECT {columns} FROM kafka.dead_letters WHERE connector = %s ORDER BY "partition", "offset"'
        )
        return self.db.rows(query, self.name)


def run_task(db, connector, task):
    """One batch, as a worker runs it."""
    revision = db.value("SELECT revision FROM kafka._own_tasks WHERE connector = %s LIMIT 1", connector.name)
    return db.value("SELECT messages FROM kafka._run_task(%s, %s, %s)", connector.name, task, revision)


def drain_together(sessions, connector):
    """Each session runs one task until it is done. Returns the number of messages."""

    def drain(session, task):
        return sum(iter(lambda: run_task(session, connector, task), 0))

    with ThreadPoolExecutor(len(sessions)) as pool:
        return sum(pool.map(drain, sessions, range(len(sessions))))


def request(address, method, path, body=None, login=None, *, name="", tls=None, **head):
    """The status and the answer, parsed if it is JSON. {} in the path stands for the name."""
    headers = {"Content-Type": head.get("content_type", "application/json")}
    if "length" in head:
        headers["Content-Length"] = head["length"]
    if login:
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    if tls:
        connection = http.client.HTTPSConnection(address, timeout=60, context=tls)
    else:
        connection = http.client.HTTPConnection(address, timeout=60)
    try:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, path.format(quote(name, safe="")), data, headers)
        response = connection.getresponse()
        text = response.read().decode()
        is_json = text and "json" in response.getheader("Content-Type", "")
        return response.status, json.loads(text) if is_json else text
    finally:
        connection.close()
