"""Avro's containers, single values and readers' schemas through sinks, as an ordinary role."""

import json

import pytest

from support.connectors import Connector
from support.schemas import container, record, to_avro

pytestmark = pytest.mark.xdist_group("connector_avro")


@pytest.fixture
def workspace(worker_workspace):
    return worker_workspace


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


def sink(db, topic, **settings):
    return Connector(db, "sink", None, "target", topics=topic, auto_create=True, auto_evolve=True, **settings)


def test_containers_make_and_widen_a_table(db, kafka, server):
    old, new = record(id="int"), record(id="long", note="string")
    topic = kafka.topic(1, [container(old, [{"id": 1}, {"id": 2}], codec="deflate")])
    connector = sink(db, topic, errors_tolerance="all")
    connector.call("run_connector")
    good = container(new, [{"id": 2**40, "note": "n"}])
    kafka.produce(topic, [container(old, [{"id": 3}, {"id": 4}], sync_interval=1)[:-1], good])
    connector.call("run_connector")
    assert db.rows("SELECT * FROM target ORDER BY 1") == [(1, None), (2, None), (2**40, "n")]
    assert db.column('SELECT "offset" FROM kafka.dead_letters WHERE connector = %s', connector.name) == [1]


def test_a_readers_schema_names_the_columns(db, kafka, server):
    reader = record(qty="int", unit="string")
    reader["fields"][0]["aliases"] = ["amount"]
    reader["fields"][1]["default"] = "kg"
    topic = kafka.topic(1, [container(record(amount="int"), [{"amount": 5}])])
    options = {"reader.format": "avro", "reader.avro_reader_schema": json.dumps(reader)}
    sink(db, topic, **options).call("run_connector")
    assert db.value("SELECT row_to_json(t) FROM target t") == {"qty": 5, "unit": "kg"}


def test_single_values_go_to_a_column_named_value(db, kafka, server):
    topic = kafka.topic(1, [to_avro("long", 7)])
    sink(db, topic, **{"reader.format": "avro", "reader.avro_schema": '"long"'}).call("run_connector")
    assert db.value("SELECT row_to_json(t) FROM target t") == {"value": 7}


def test_paths_name_branches_through_a_foreign_table(db, kafka, table):
    schema = [record("Opened", n="int"), record("Closed", n="int")]
    topic = kafka.topic(1, [container(schema, [("Opened", {"n": 1}), ("Closed", {"n": 2})])])
    t = table("a int OPTIONS (path '$.Opened.n'), b int OPTIONS (path '$.Closed.n')", topic, format="avro")
    db.run("CREATE TABLE target (a int, b int)")
    Connector(db, "sink", t, "target").call("run_connector")
    assert db.rows("SELECT * FROM target ORDER BY 1") == [(1, None), (None, 2)]
