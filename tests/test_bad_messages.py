"""error_action and error_limit."""

import pytest

from support.client import Message

COLUMNS = "id int, v text"
KEEP = "id int, v text, __error text"


def nested(depth):
    return '{"id":1,"z":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


MALFORMED = ['{"id":1', '{"id":3}junk', "", '{"id":5}\n{"id":', b'{"id":6,"z":"\xcf\xf0"}', "42", "null"]
MALFORMED += ['[{"id":7},8]', '{"id":9}{"id":9}', nested(1001)]


def test_fail_names_the_message_and_a_cure(read):
    error = read.error(COLUMNS, ['{"id":1}', "{id:2}"], "count(*)")
    assert error.sqlstate == "22P02"
    assert read.place(1) in error.message
    assert "error_action" in error.hint


def test_hints_name_the_likely_format(read):
    cures = {
        b"\0\0\0\0\x07\x02": "avro",
        b"\0\0\0\0\x07": "avro",
        "1,a": "csv",
        "{}".encode("utf-16"): "UTF-8",
    }
    for verdict, cure in zip(read.verdicts("v text", list(cures)), cures.values(), strict=True):
        assert cure in verdict


def test_skip_drops_whole_messages_whichever_columns_are_used(read, db):
    assert read.column(COLUMNS, [*MALFORMED, nested(1000)], "id", error_action="skip") == ["1"]
    assert len(db.warnings) == len(MALFORMED) == 10
    for offset, warning in enumerate(db.warnings):
        assert read.place(offset) in warning.message
    assert read.select("count(*)") == [("1",)]


def test_after_ten_warnings_there_is_one_total(read, db):
    assert read.rows(COLUMNS, ["x"] * 25, error_action="skip") == []
    assert len(db.warnings) == 11
    assert "25 malformed" in db.warnings[-1].message


@pytest.mark.parametrize("action", ["skip", "keep"])
def test_error_limit(read, action):
    error = read.error(KEEP, ["x", "{}", "y", "z"], error_action=action, error_limit=2)
    assert read.place(3) in error.message
    assert "error_limit" in error.message
    assert len(read.rows(KEEP, None, error_action=action, error_limit=3)) == (4 if action == "keep" else 1)


def test_skip_does_not_hide_a_conversion_error(read):
    error = read.error(COLUMNS, ['{"id":1}', '{"id":3000000000,"v":"a"}'], error_action="skip")
    assert error.sqlstate == "22003"
    assert read.place(1, "id") in error.context
    assert read.select("v") == [(None,), ("a",)]


def test_keep_gives_one_row_for_each_bad_message(read, db):
    bad = [*MALFORMED, '{"v":"a","id":""}', '[{"id":1},{"id":"x"},{"id":3}]']
    *kept, first, second = read.rows(
        f"{KEEP}, __value bytea", [*bad, '{"id":1}\n{"id":2}'], error_action="keep"
    )
    assert not db.warnings
    assert (first[:3], second[:3]) == (("1", None, None), ("2", None, None))
    for offset, (row, message) in enumerate(zip(kept, bad, strict=True)):
        assert row[:2] == (None, None)
        assert read.place(offset, "id" if offset >= len(MALFORMED) else None) in row[2]
        assert bytes.fromhex(row[3][2:]) == (message if isinstance(message, bytes) else message.encode())


def test_keep_judges_all_columns_but_only_if_the_query_can_tell(read, db):
    messages = ['{"id":1,"v":"a"}', '{"id":"x","v":"b"}']
    assert read.rows(KEEP, messages, "v, __error IS NULL", error_action="keep") == [("a", "t"), (None, "f")]
    assert read.select("v") == [("a",), ("b",)]
    assert read.place(1, "id") in db.error(f"SELECT id FROM {read.table}")
    assert "__error" in read.error(KEEP, ["oops"], "id", error_action="keep").hint


def test_a_kept_row_has_what_metadata_it_can(read):
    columns = (
        f"{KEEP}, __key text, __value text, __offset bigint, __tombstone bool, n int OPTIONS (header 'n')"
    )
    messages = [
        Message(b"a\xff\0", b"\xfe", headers=[("n", b"1")]),
        Message('{"id":1}', "k", headers=[("n", b"x")]),
    ]
    messages += [Message(None, b"\xfe")]
    select = "id, __error IS NULL, __key, __value, __offset, __tombstone, n"
    assert read.rows(columns, messages, select, error_action="keep") == [
        (None, "f", "\ufffd", "a\ufffd\ufffd", "0", "f", "1"),
        (None, "f", "k", '{"id":1}', "1", "f", None),
        (None, "f", "\ufffd", None, "2", "t", None),
    ]


def test_what_keep_needs(read, db):
    db.run("CREATE DOMAIN required AS int NOT NULL; CREATE DOMAIN checked AS int CHECK (VALUE IS NOT NULL)")
    assert "__error" in read.error(COLUMNS, [], error_action="keep").message
    for domain in ("required", "checked"):
        assert "allow NULL" in read.error(f"id {domain}, __error text", None, error_action="keep").message


def create_checked_domain(db, body):
    db.run(f"""CREATE FUNCTION judge(n int) RETURNS bool LANGUAGE plpgsql STRICT
        AS $$ BEGIN {body}; RETURN n > 0; END $$;
        CREATE DOMAIN judged AS int CHECK (judge(VALUE))""")


def test_keep_catches_every_types_errors_and_leaks_nothing(read, db):
    create_checked_domain(db, "IF n = 7 THEN RAISE 'unlucky'; END IF")
    db.run("""CREATE TYPE mood AS ENUM ('low'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TYPE pair AS (a positive, b mood)""")
    cases = [
        ("mood", "low", "high"),
        ("positive", "1", "0"),
        ("pair", "(1,low)", "(1,high)"),
        ("pair[]", '{"(1,low)"}', '{"(0,low)"}'),
        ("int4range", "[1,2)", "[2,1)"),
        ("regclass", "pg_class", "no_such_table"),
        ("regtype", "integer", "a b c"),
        ("tsquery", "'a'", "a &"),
        ("inet", "10.0.0.1/32", "10.0.0.256"),
        ("varchar(2)", "ab", "abc"),
        ("timestamptz", "infinity", "2026-01-01 00:00 Mars/Olympus"),
        ("judged", "1", "0"),
        ("judged", "1", "7"),
    ]
    read.load("v text", [{"c": [case[side] for case in cases]} for side in (1, 2) * 20])
    db.run("BEGIN")
    for index, (kind, good, _) in enumerate(cases):
        verdicts = read.verdicts(f"v {kind} OPTIONS (path '$.c[{index}]')", None)
        assert not db.warnings
        assert verdicts[0::2] == [good] * 20
        assert all('column "v"' in verdict for verdict in verdicts[1::2])
    db.run(f"CREATE TABLE loaded AS SELECT * FROM {read.table}")
    db.run(f"INSERT INTO loaded SELECT * FROM {read.table}")
    assert not db.warnings
    db.run("COMMIT")
    assert not db.warnings
    assert db.rows("SELECT count(v), count(__error) FROM loaded") == [(40, 40)]


@pytest.mark.parametrize(
    ("body", "sqlstate"),
    [
        ("PERFORM pg_sleep(30)", "57014"),
        ("RAISE out_of_memory", "53200"),
        ("RAISE deadlock_detected", "40P01"),
    ],
)
def test_keep_swallows_no_other_error(read, db, body, sqlstate):
    create_checked_domain(db, body)
    read.load("v judged, __error text", ['{"v":1}'], error_action="keep")
    db.run(f"SET statement_timeout = '{1 if sqlstate == '57014' else 60}s'")
    assert db.error(f"SELECT * FROM {read.table}").sqlstate == sqlstate


def test_keep_swallows_no_cancel_in_a_plain_check(read, db):
    db.run("CREATE DOMAIN slow AS int CHECK (VALUE IS NULL OR pg_sleep(VALUE)::text = '')")
    read.load("v slow, __error text", ['{"v":30}'], error_action="keep")
    db.run("SET statement_timeout = '1s'")
    assert db.error(f"SELECT * FROM {read.table}").sqlstate == "57014"


@pytest.mark.parametrize("kind", ["span", "span[]", "holder", "queried"])
def test_a_kept_error_leaves_the_role_as_it_was(workspace, read, db, kind):
    """The error comes from inside a function that runs as the superuser."""
    create_checked_domain(db, "IF n = 7 THEN RAISE 'unlucky'; END IF")
    db.run(f"""ALTER FUNCTION judge(int) SECURITY DEFINER;
        CREATE TYPE span AS RANGE (subtype = judged); CREATE TYPE holder AS (s span);
        CREATE DOMAIN queried AS int CHECK (ts_rewrite('a'::tsquery,
            'SELECT ''a''::tsquery, ''b''::tsquery WHERE {workspace.schema}.judge(' || VALUE || ')')
            = 'b')""")
    value = {"span": "[7,8)", "span[]": ["[7,8)"], "holder": {"s": "[7,8)"}, "queried": 7}[kind]
    table = read.load(f"v {kind}, __error text", [{"v": value}], error_action="keep")
    role = workspace.role()
    db.run(f"GRANT SELECT ON {table} TO {role}")
    session = workspace.connect(user=role)
    assert session.rows(f"SELECT __error ~ 'unlucky', current_user::text FROM {table}") == [(True, role)]
    assert session.value("SELECT current_user::text") == role


def test_analyze_keeps_what_a_domain_refuses(read, db):
    db.run("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    table = read.load("v positive, __error text", [{"v": 1}, {"v": 0}], error_action="keep")
    db.run(f"ANALYZE {table}")
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = %s::regclass", table) == 2


@pytest.mark.postgres
def test_keep_works_beside_a_parallel_scan(read, db):
    db.run(
        "CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE TABLE t AS SELECT generate_series(1, 9) n"
    )
    db.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    table = read.load("v positive, __error text", [{"v": 1}, {"v": 0}], error_action="keep")
    query = f"SELECT count(__error), (SELECT sum(n) FROM t) FROM {table}"
    assert "Gather" in str(db.rows(f"EXPLAIN {query}"))
    assert db.rows(query) == [(1, 45)]
