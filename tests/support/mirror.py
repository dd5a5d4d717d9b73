"""A database, the Debezium connectors that follow it, and the sinks that mirror it."""

import contextlib
import json
import time

import pymysql
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from sandboxlib.database import DATABASE
from sandboxlib.sources import MariaDBSource, PostgresSource
from sandboxlib.system import HOST, wait_until
from support import source_types, unique
from support.session import Session
from support.workload import STYLES


class PostgresOrigin:
    kinds = source_types.POSTGRES
    toasted = source_types.TOASTED
    schema = "public"

    def __init__(self, folder):
        self.server = PostgresSource(folder)
        self._session = Session(port=self.server.port)
        self.run = self._session.run
        self.run("CREATE TYPE mood AS ENUM ('sad', 'fine')")

    def retype(self, column):
        return f'ALTER "{column.name}" TYPE {column.kind.sql}'

    def close(self):
        self._session.close()
        self.server.stop()


class MariaDBOrigin:
    kinds = source_types.MARIADB
    toasted = ()
    schema = DATABASE

    def __init__(self, folder):
        self.server = MariaDBSource(folder)
        self._connection = pymysql.connect(
            host=HOST,
            port=self.server.port,
            user="root",
            database=DATABASE,
            autocommit=True,
            # So that an UPDATE counts the rows that it leaves as they were.
            client_flag=pymysql.constants.CLIENT.FOUND_ROWS,
        )

    def run(self, statement, *parameters):
        cursor = self._connection.cursor()
        cursor.execute(statement.replace('"', "`"), parameters or None)
        return cursor

    def retype(self, column):
        return f"MODIFY {column}"

    def close(self):
        self._connection.close()
        self.server.stop()


def _topic_creation():
    """Kafka Connect creates each table's topic, with the settings of its style."""
    settings = {"groups": ",".join(style.name for style in STYLES)}
    settings |= {"default.partitions": 1, "default.replication.factor": 1}
    for style in STYLES:
        own = style.topic | {"include": f".*[.]{style.name}_[0-9]+"}
        settings |= {f"{style.name}.{name}": value for name, value in own.items()}
    return {f"topic.creation.{name}": value for name, value in settings.items()}


def difference(table, wanted, found):
    """The first way in which two lists of rows differ, or None."""
    keys, found_keys = ([table.key_of(row) for row in rows] for rows in (wanted, found))
    if keys != found_keys:
        missing = [key for key in keys if key not in found_keys]
        surplus = [key for key in found_keys if found_keys.count(key) > keys.count(key)]
        return f"lacks the keys {missing}, and should not have {surplus}"
    for key, row, other in zip(keys, wanted, found, strict=True):
        if row.keys() != other.keys():
            return f"has the columns {[*other]}, not {[*row]}"
        for column in table.columns:
            if (value := other[column.name]) != row[column.name]:
                return f"at {key}, {column} is {value!r:.200}, not {row[column.name]!r:.200}"
    return None


class Mirror:
    """One Debezium connector, and one sink. Its name is theirs, the topics' prefix and the target schema."""

    def __init__(self, admin, db, kafka, connect, workload, label, settings, without=()):
        """The settings are Debezium's. It leaves out the tables of the styles in "without"."""
        self.name = unique(label)
        self.db, self.kafka, self.connect, self.workload = db, kafka, connect, workload
        self._admin = admin
        self._without = without
        self._prefix = f"{self.name}.{workload.origin.schema}."
        config = workload.origin.server.debezium(self.name) | _topic_creation() | settings
        config |= {"skipped.operations": "none", "poll.interval.ms": 100}
        if without:
            config["table.exclude.list"] = ",".join(f".*[.]{style.name}_[0-9]+" for style in without)
        connect.add(self.name, config)

    def create_sink(self, storage=None):
        config = {
            "connector.class": "sink",
            "topics.regex": self._prefix.replace(".", "[.]") + ".*",
            "table.name.format": self.name + ".${table}",
            "insert.mode": "upsert",
            "pk.mode": "record_key",
            "delete.enabled": True,
            "truncate.enabled": True,
            "auto.create": True,
            "auto.evolve": True,
        } | ({"auto.create.storage": storage} if storage else {})
        self.db.run(f"CREATE SCHEMA {self.name}")
        self.db.run("SELECT kafka.create_connector(%s, %s)", self.name, json.dumps(config))

    def close(self):
        self.connect.request("DELETE", f"/connectors/{self.name}")
        for deletion in self.kafka.admin.delete_topics([*map(self.topic, self.tables)]).values():
            deletion.exception()

    @property
    def tables(self):
        return [table for table in self.workload.tables if table.style not in self._without]

    def topic(self, table):
        return self._prefix + table.name

    def ends(self):
        """{table: its partitions' ends}, which are none until Kafka Connect has created the topic."""
        found = {}
        for table in self.tables:
            try:
                found[table] = self.kafka.ends(self.topic(table))
            except KafkaException:
                found[table] = []
        return found

    def failures(self):
        """{topic: error}. A failure of Debezium's is the test's own."""
        assert self.connect.tasks_run(self.name)
        query = (
            "SELECT topic, last_error FROM kafka.connector_topics WHERE connector = %s AND state = 'FAILED'"
        )
        return dict(self.db.rows(query, self.name))

    def unread(self):
        """The tables whose topics the sink has not read to the end."""
        query = "SELECT topic, sum(next_offset) FROM kafka.positions WHERE consumer_group = %s GROUP BY topic"
        read = dict(self._admin.rows(query, f"connect-{self.name}"))
        return [
            table for table, ends in self.ends().items() if read.get(self.topic(table), 0) < (sum(ends) or 1)
        ]

    def differences(self):
        found = {
            table: difference(
                table, table.read(self.workload.origin.run), table.read(self.db.run, f"{self.name}.")
            )
            for table in self.tables
        }
        return [f"{self.name}.{table.name} {text}" for table, text in found.items() if text]

    def wait_for_debezium(self, before):
        """Until every topic has grown past these ends, and none grows any more. Returns the new ends."""
        seen = [before]

        def is_quiet():
            assert self.connect.tasks_run(self.name)
            time.sleep(0.3)
            seen.append(self.ends())
            return seen[-1] == seen[-2] and all(sum(seen[-1][t]) > sum(before[t]) for t in before)

        wait_until(is_quiet, f"the events of {self.name}")
        return seen[-1]

    def wait_for_compaction(self, ends):
        """Until most compacted topics have lost messages past these ends."""
        starts = {self.topic(t): ends[t] for t in self.tables if t.style.is_compacted and ends[t]}
        wait_until(
            lambda: len(self._with_gaps(starts)) > len(starts) * 2 / 3, f"the compaction of {self.name}"
        )

    def _with_gaps(self, starts):
        expected = {(topic, p): offset for topic in starts for p, offset in enumerate(starts[topic])}
        found = set()
        with contextlib.closing(self.kafka.consumer({"enable.partition.eof": True})) as consumer:
            consumer.assign([TopicPartition(*place, offset) for place, offset in expected.items()])
            while expected:
                message = consumer.poll(60)
                place = message.topic(), message.partition()
                if message.error():
                    assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                    expected.pop(place, None)
                elif place in expected:
                    if message.offset() > expected[place]:
                        found.add(message.topic())
                    expected[place] = message.offset() + 1
        return found
