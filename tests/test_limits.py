"""Very large messages and tables."""

import hashlib
import json
import random
import socketserver

import pytest

from support.loads import ends_early, in_background

MEGABYTE = 1 << 20
ROOMY = {"max.message.bytes": 64 * MEGABYTE}


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_message_of_50_megabytes(db, kafka, table, form):
    text = random.Random(1).randbytes(25 * MEGABYTE).hex()
    topic = kafka.topic(1, [{"body": text} if form == "json" else text], config=ROOMY)
    plain = table("body text", topic, format=form)
    error = db.error(f"INSERT INTO {plain} TABLE {plain}")
    assert error.sqlstate == "54000" and "rdkafka.message.max.bytes" in error.hint

    roomy = table("body text", topic, format=form, **{"rdkafka.message.max.bytes": 60 * MEGABYTE})
    db.run(f"INSERT INTO {roomy} TABLE {roomy}")
    assert db.column(f"SELECT md5(body) FROM {plain}") == [hashlib.md5(text.encode()).hexdigest()] * 2


def test_a_batch_over_the_limit_is_refused_at_once(db, kafka, table):
    topic = kafka.topic(1, [b"x" * 6 * MEGABYTE], config=ROOMY)
    limit = {"rdkafka.receive.message.max.bytes": 5 * MEGABYTE}
    t = table("__value bytea", topic, format="raw", batch_timeout_ms=80_000, **limit)
    error = ends_early(lambda: db.error(f"TABLE {t}"))
    assert error.sqlstate == "54000" and "rdkafka.receive.message.max.bytes" in error.hint


def test_small_limits_suit_each_other(db, kafka, table):
    limits = {"rdkafka.fetch.max.bytes": 500_000, "rdkafka.message.max.bytes": 100_000}
    assert db.column(f"TABLE {table('a int', kafka.topic(1, [{'a': 1}]), **limits)}") == [1]


def test_a_web_server_among_the_brokers_is_passed_over(db, workspace, kafka):
    """The start of its answer reads as a huge length."""

    class Refusal(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    topic = kafka.topic(1, [{"a": 1}])
    with socketserver.TCPServer(("127.0.0.1", 0), Refusal) as web:
        in_background(web.serve_forever, 0.02)
        try:
            for _ in range(4):
                server = workspace.server(f"127.0.0.1:{web.server_address[1]},{kafka.bootstrap}")
                assert db.column(f"TABLE {workspace.table('a int', topic, server)}") == [1]
        finally:
            web.shutdown()


@pytest.mark.parametrize("form", ["json", "csv", "avro", "protobuf"])
def test_1600_columns(db, kafka, framed_table, form):
    numbers = range(1600)
    topic = kafka.topic()
    t = framed_table(", ".join(f"c{n} int" for n in numbers), topic, format=form)
    db.run(f"INSERT INTO {t} VALUES ({', '.join(map(str, numbers))})")
    assert db.rows(f"TABLE {t}") == [tuple(numbers)]
    assert db.rows(f"SELECT c1599, c0 FROM {t}") == [(1599, 0)]
    if form == "json":
        assert json.loads(kafka.consume(topic)[0].value()) == {f"c{n}": n for n in numbers}
