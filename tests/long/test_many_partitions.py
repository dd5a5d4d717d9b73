"""A topic far wider than any cluster needs."""

import pytest

from support.client import Client
from support.loads import COLUMNS, ids, numbered


@pytest.mark.timeout(600)
def test_5000_partitions(db, workspace, private_kafka, group):
    cluster = private_kafka(jvm_options=["-Xmx1g"], properties={"log.index.size.max.bytes": 4096})
    topic = Client(cluster.bootstrap).topic(5000, numbered(0, 5000))
    server = workspace.server(cluster.bootstrap)
    tables = [
        workspace.table(COLUMNS, topic, server, consumer_group=group + storage, offset_storage=storage)
        for storage in ("kafka", "table")
    ]
    assert [ids(db, t) for t in tables] == [[*range(5000)]] * 2
    db.run(f"INSERT INTO {tables[0]} (id, __partition) SELECT n + 5000, n FROM generate_series(0, 4999) n")
    assert [ids(db, t) for t in tables] == [[*range(5000, 10000)]] * 2
    assert [ids(db, t) for t in tables] == [[], []]
    lag = "SELECT count(*), sum(lag) FROM kafka.consumer_lag(%s, %s, %s)"
    assert db.rows(lag, server, group + "table", topic) == [(5000, 0)]
