"""Shapes of a load that may lose or repeat rows, and those like them that may not."""

import pytest

from sandboxlib.system import REPO, run
from support.loads import ALL, UNSET, ids

MARKS = "CREATE TABLE marks AS SELECT 0 AS p, 1::bigint AS o, 0 AS key; ANALYZE marks"
JOINED = "a join, subquery or outer query"


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


def assert_held(db, load, statement, cause):
    """Of a statement that writes rows: the table's store refuses it, and Kafka's says that it stays."""
    if load.options["offset_storage"] == "table":
        error = db.error(statement)
        assert error.sqlstate == "0A000" and cause in error.message and "peek" in error.hint, statement
        assert load.loaded() == []
    else:
        db.run(statement)
        assert cause in load.notice(), statement
    assert load.positions() == UNSET, statement


def test_a_test_of_offsets_above_the_scan_holds_the_position(db, load):
    t, insert = load.table, f"INSERT INTO {load.target}"
    db.run(MARKS)
    load.create_batch()
    capped = f"{insert} SELECT id FROM (SELECT id, {{}} AS n FROM {t}) s WHERE n <= 2"
    source = f"FROM {t} a, {t} b WHERE a.id = b.id AND b.__offset < 2"
    for statement, cause in [
        (f"{load.insert}, marks WHERE __offset < o", JOINED),
        (f"{load.insert} WHERE __partition IN (SELECT p FROM marks)", JOINED),
        (f"{load.insert} WHERE __partition = 0 AND __partition IN (SELECT p FROM marks)", JOINED),
        (f"{load.insert} WHERE (__partition, __offset) IN (VALUES (0, 0), (1, 2))", "__offset"),
        (
            f"{insert} SELECT id FROM (SELECT id, __offset, rank() OVER () FROM {t}) s WHERE __offset < 1",
            JOINED,
        ),
        (capped.format("rank() OVER (ORDER BY __timestamp)"), JOINED),
        (capped.format("sum(id) OVER (PARTITION BY __partition ORDER BY __offset)"), JOINED),
        (f"{insert} SELECT id FROM batch() WHERE __offset < 1", JOINED),
        (f"{insert} SELECT id FROM batch() LIMIT 1", "LIMIT"),
        (f"{insert} SELECT a.id {source}", "covers less"),
    ]:
        assert_held(db, load, statement, cause)
    assert load.read() == ALL


@pytest.mark.parametrize(
    ("rest", "wanted"),
    [
        ("WHERE NOT EXISTS (SELECT 1 FROM marks WHERE p = __partition AND o = __offset)", {*ALL} - {3}),
        ("JOIN marks ON p = __partition AND o = __offset", {3}),
        ("LEFT JOIN marks ON key = id WHERE o IS NULL OR __offset > o", {*ALL} - {0}),
        ("JOIN marks ON __timestamp >= o", {*ALL}),
        ("JOIN (SELECT generate_series(0, 9e12::int8, 9e12::int8) t) s ON __timestamp >= t", {*ALL}),
        ("JOIN (SELECT 0 t UNION ALL SELECT 9e12) s ON __timestamp >= t", {*ALL}),
    ],
    ids=["anti-join", "equality", "newer-than-stored", "look-up-by-time", "in-a-series", "in-a-union"],
)
def test_a_choice_of_rows_moves_it(db, load, rest, wanted):
    db.run(f"{MARKS}; {load.insert} {rest}")
    assert load.loaded() == sorted(wanted) and load.positions() == [3, 3, 3]


@pytest.mark.parametrize("exclusion", ["on", "off"])
def test_bounds_that_allow_nothing_hold_the_scan_that_they_restrict(db, load, exclusion):
    db.run(f"SET constraint_exclusion = {exclusion}")
    select = f"SELECT id FROM {load.table}"
    for operation in "EXCEPT", "INTERSECT":
        assert db.rows(f"{select} WHERE __offset > 2 AND __offset < 1 {operation} {select}") == []
        assert load.notice() and load.positions() == UNSET


def test_rows_are_followed_out_of_a_subquery_that_runs_once(db, load):
    t, insert = load.table, f"INSERT INTO {load.target}"
    for select, cause in [
        (f"SELECT * FROM unnest(ARRAY(SELECT id FROM {t})) LIMIT 2", "LIMIT"),
        (f"SELECT unnest((SELECT array_agg(id) FROM {t})) LIMIT 2", "LIMIT"),
        (f"SELECT n FROM generate_series(0, 8) n WHERE n = ANY (ARRAY(SELECT id FROM {t})) LIMIT 2", "LIMIT"),
        (f"SELECT n FROM unnest(ARRAY(SELECT __offset FROM {t})) n WHERE n < 1", JOINED),
    ]:
        assert_held(db, load, f"{insert} {select}", cause)

    db.run(f"TRUNCATE {load.target}; {insert} SELECT unnest(ARRAY(SELECT id FROM {t} ORDER BY __offset))")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_an_aggregate_may_sort_by_offset(db, load):
    ordered = f"SELECT array_agg(id ORDER BY __offset) FROM {load.table}"
    db.run(f"INSERT INTO {load.target} SELECT n FROM unnest(({ordered})) n WHERE n >= 0")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_offsets_are_followed_into_a_recursion(db, load):
    insert = f"""INSERT INTO {load.target} WITH RECURSIVE r AS (
        SELECT id, __offset AS o, 0 AS depth FROM {load.table}
        UNION ALL SELECT id, o, depth + 1 FROM r WHERE depth < 2 {{}}) SELECT id FROM r WHERE depth = 2"""
    assert_held(db, load, insert.format("AND o < 1"), JOINED)
    db.run(f"TRUNCATE {load.target}; {insert.format('')}")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_the_cure_in_the_hint_loads(db, load):
    db.run(MARKS)
    bounds = "__offset < (SELECT o FROM marks) AND __partition = ANY (ARRAY(SELECT p FROM marks))"
    db.run(f"{load.insert} WHERE {bounds}")
    assert load.loaded() == [0] and load.positions() == [1, None, None]


def test_a_scan_that_supplies_a_bound_moves_nothing(db, load):
    db.run(f"{load.insert} WHERE __offset < (SELECT min(__offset) + 1 FROM {load.table})")
    assert load.loaded() == [0, 1, 2] and load.positions() == [1, 1, 1]


@pytest.mark.parametrize("is_fresh", [False, True], ids=["loaded", "first-use"])
def test_planning_and_explaining_move_nothing(db, workspace, load, is_fresh):
    """In a session's first use of Kafka, the library is loaded in the middle of the statement."""
    body = f"SELECT array_agg(id) FROM {load.table}"
    db.run(f"CREATE FUNCTION all_ids() RETURNS int[] STABLE LANGUAGE sql AS '{body}'")
    db.run(f"CREATE MATERIALIZED VIEW m AS SELECT id FROM {load.table} WITH NO DATA")
    for statement in [
        f"EXPLAIN SELECT * FROM {load.target} WHERE id = ANY (all_ids())",
        "PREPARE p (int[]) AS SELECT $1; EXPLAIN EXECUTE p(all_ids())",
        "REFRESH MATERIALIZED VIEW m WITH NO DATA",
        f"CREATE TABLE shape AS SELECT id FROM {load.table} WITH NO DATA",
    ]:
        (workspace.connect() if is_fresh else db).run(statement)
        assert load.positions() == UNSET, statement


def test_a_rule_that_reads_twice_is_refused(db, load):
    db.run("CREATE TABLE audit (id int)")
    db.run(f"CREATE RULE r AS ON INSERT TO {load.target} DO ALSO INSERT INTO audit VALUES (new.id)")
    error = db.error(load.insert)
    assert error.sqlstate == "0A000" and "a rule makes" in error and "temporary table" in error.hint
    assert load.positions() == UNSET

    db.run(f"CREATE TEMP TABLE batch AS SELECT id FROM {load.table}; INSERT INTO {load.target} TABLE batch")
    assert load.loaded() == ids(db, "audit") == ALL


def test_a_rule_that_reads_once_loads(db, load):
    db.run("CREATE TABLE moved (id int)")
    db.run(f"CREATE RULE r AS ON INSERT TO {load.target} DO INSTEAD INSERT INTO moved VALUES (new.id)")
    db.run(f"{load.insert}; {load.insert}")
    assert ids(db, "moved") == ALL


def loop(load, step=""):
    return f"""DO 'DECLARE r record; BEGIN FOR r IN SELECT id FROM {load.table} LOOP
        INSERT INTO {load.target} VALUES (r.id); {step} END LOOP; END'"""


def test_a_loop_that_stores_every_row_loads_once(db, workspace, load):
    workspace.connect().run(loop(load))
    db.run(loop(load))
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_a_loop_that_stores_rows_and_leaves_early_is_held(db, load):
    assert_held(db, load, loop(load, "EXIT;"), "stopped before the last row")


@pytest.mark.postgres
def test_a_loop_that_commits_is_refused(db, load):
    error = db.error(loop(load, "COMMIT;"))
    assert "commits before the last" in error and "commit after the loop" in error.hint
    assert load.loaded() == [] and load.positions() == UNSET


def test_two_calls_of_a_function_that_reads_are_refused(db, load):
    load.create_batch("id")
    error = db.error(f"INSERT INTO {load.target} SELECT * FROM batch() a (id) JOIN batch() b (id) USING (id)")
    assert "a function makes" in error and load.positions() == UNSET


@pytest.mark.postgres
def test_so_is_a_second_read_by_a_cte_that_outlasts_its_query(db, load):
    load.create_batch("id")
    rows = f"SELECT id FROM {load.table} WHERE __offset < 2 UNION ALL SELECT * FROM batch()"
    error = db.error(f"WITH w AS (INSERT INTO {load.target} {rows} RETURNING id) SELECT FROM w LIMIT 1")
    assert "a function makes" in error and load.positions() == UNSET


@pytest.mark.postgres
@pytest.mark.parametrize("body", ["RETURN QUERY {}", "FOR id IN {} LOOP RETURN NEXT; END LOOP", None])
def test_a_triggers_write_does_not_store_a_functions_rows(db, load, body):
    select = f"SELECT f.id FROM {load.table} f"
    code = f"plpgsql AS 'BEGIN {body.format(select)}; END'" if body else f"sql AS '{select}'"
    db.run(f"""
        CREATE FUNCTION batch() RETURNS TABLE (id int) LANGUAGE {code};
        CREATE TABLE audit (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO audit VALUES (new.id); RETURN new; END';
        CREATE TRIGGER note BEFORE INSERT ON {load.target} FOR EACH ROW EXECUTE PROCEDURE note()""")
    assert_held(db, load, f"INSERT INTO {load.target} SELECT * FROM batch() LIMIT 2", "LIMIT")
    db.run(f"TRUNCATE {load.target}; INSERT INTO {load.target} SELECT * FROM batch()")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


@pytest.mark.postgres
@pytest.mark.parametrize("source", ["batch() b (id) LIMIT 2", "(SELECT batch() AS id LIMIT 2) s"])
def test_nor_does_that_of_another_function(db, load, source):
    load.create_batch("id")
    db.run("CREATE TABLE audit (id int)")
    db.run(
        "CREATE FUNCTION noted(int) RETURNS int LANGUAGE sql AS 'INSERT INTO audit VALUES ($1) RETURNING id'"
    )
    for value in "noted(id)", "id":
        assert_held(db, load, f"INSERT INTO {load.target} SELECT {value} FROM {source}", "")


@pytest.mark.postgres
@pytest.mark.parametrize(
    "source",
    [
        "constant_rows()",
        "unnest(1 ### 2)",
        "(SELECT unnest(collect(1)))",
        "unnest(xpath('//id/text()', query_to_xml('TABLE <f>', true, false, '')))",
    ],
    ids=["immutable", "operator", "aggregate", "built-in"],
)
def test_a_limit_holds_it_however_the_function_is_called(db, load, source):
    select = f"SELECT id FROM {load.table}"
    db.run(f"""
        CREATE FUNCTION constant_rows() RETURNS SETOF int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN QUERY {select}; END';
        CREATE FUNCTION ids(int[], int) RETURNS int[] LANGUAGE sql AS 'SELECT ARRAY({select})';
        CREATE AGGREGATE collect(int) (sfunc = ids, stype = int[]);
        CREATE FUNCTION ids(int, int) RETURNS int[] LANGUAGE sql AS 'SELECT ARRAY({select})';
        CREATE OPERATOR ### (leftarg = int, rightarg = int, procedure = ids)""")
    insert = f"INSERT INTO {load.target} SELECT id::text::int FROM {source.replace('<f>', load.table)} s (id)"
    assert_held(db, load, f"{insert} LIMIT 2", "LIMIT")
    db.run(f"TRUNCATE {load.target}; {insert}")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


@pytest.mark.parametrize("storage", ["table"])
def test_rows_read_in_a_block_that_failed_are_not_stored(db, load):
    read = f"SELECT array_agg(id) INTO ids FROM {load.table}"
    failed = f"BEGIN {read}; PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN NULL; END"
    store = f"INSERT INTO {load.target} SELECT unnest(ids)"
    assert_held(db, load, f"DO 'DECLARE ids int[]; BEGIN {failed}; {store}; END'", "rolled back")
    db.run(f"DO 'DECLARE ids int[]; BEGIN {failed}; {read}; {store}; END'")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


@pytest.mark.parametrize("through_function", [False, True])
def test_a_cursor_that_failed_moves_nothing(db, load, new_load, through_function):
    db.run(f"CREATE FUNCTION ids() RETURNS int[] LANGUAGE sql AS 'SELECT array_agg(id) FROM {load.table}'")
    other = new_load(consumer_group=f"{load.group}_2")
    query = "SELECT unnest(ids())" if through_function else f"SELECT id FROM {load.table}"
    db.run("BEGIN")
    db.run(f"DECLARE c NO SCROLL CURSOR FOR {query}; FETCH ALL c; SAVEPOINT s")
    db.error("FETCH BACKWARD 1 c")
    db.run("ROLLBACK TO s; CLOSE c")
    # This reuses the memory of the cursor's plan.
    db.run("SELECT count(*) FROM (SELECT repeat('x', n) FROM generate_series(1, 3000) n ORDER BY 1) s")
    assert other.read() == ALL
    db.run("COMMIT")
    assert load.read() == ALL


def test_an_upsert_in_two_statements_is_refused(db, load):
    t, target = load.table, load.target
    db.run(f"INSERT INTO {target} SELECT generate_series(0, 8); ANALYZE {target}")
    delete = f"DELETE FROM {target} t USING {t} f WHERE t.id = f.id"
    for statements in f"{delete}; {load.insert}", f"{load.insert}; {delete}":
        error = db.error(statements)
        assert "already taken" in error and "temporary table" in error.hint
        assert load.loaded() == ALL and load.positions() == UNSET

    db.run(f"{delete} AND __offset < 1; {delete}")
    assert load.loaded() == [] and load.positions() == [3, 3, 3]


@pytest.mark.postgres
def test_a_plan_node_that_we_do_not_know_holds_it(workspace, load, sandbox):
    headers = run([sandbox.database.installation.pg_config, "--includedir-server", "--includedir"]).split()
    module = sandbox.scratch("module") / "custom_node.so"
    source = REPO / "tests/support/custom_node.c"
    run(["gcc", "-shared", "-fPIC", *(f"-I{folder}" for folder in headers), "-o", module, source])
    session = workspace.connect()
    session.run(f"LOAD '{module}'")
    assert load.read(db=session) == ALL
    assert "does not know" in load.notice(session) and load.positions() == UNSET
