"""The PostgreSQL JDBC driver, at its default settings."""

import json
import os
from pathlib import Path

from sandboxlib.java import run_java
from support.loads import COLUMNS, numbered


def test_parameters_max_rows_and_fetch_size(workspace, kafka, table, group):
    topic = kafka.topic(3, numbered(0, 6))
    plain = table(COLUMNS, topic)
    stores = [table(COLUMNS, topic, consumer_group=group + s, offset_storage=s) for s in ("kafka", "table")]

    # The driver prepares a statement on the server at its fifth run.
    queries = [(plain, 1 + run % 2, 0, 0) for run in range(12)]
    for t in stores:
        queries += [(t, 9, 5, 0), (t, 1, 0, 2), (t, 9, 100, 0), (t, 9, 0, 0)]
    url = "jdbc:postgresql://{PGHOST}:{PGPORT}/{PGDATABASE}?user={PGUSER}".format(**os.environ)
    arguments = [
        str(argument)
        for t, *rest in queries
        for argument in (f"SELECT id FROM {workspace.schema}.{t} WHERE __offset < ?", *rest)
    ]
    output = run_java(Path(__file__).parent / "java/Query.java", url, *arguments)
    results = [json.loads(line) for line in output.splitlines()]

    assert results[:12] == [[0, 1, 2], [0, 1, 2, 3, 4, 5]] * 6
    for cut_short, *rest in results[12:16], results[16:]:
        assert len(cut_short) == 5 and rest == [[0, 1, 2], [3, 4, 5], []]
