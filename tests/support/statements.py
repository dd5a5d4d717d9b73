"""Random statements, each of which does something with the ids that a random query gives."""

from dataclasses import dataclass

from support.queries import Queries, Query, fill

# The statements write to these. Rows for "door" and "both_doors" end up in t, by rules.
TARGETS = """
    CREATE TABLE t (id int) <storage>;
    CREATE TABLE keyed (id int PRIMARY KEY, o bigint);
    CREATE TABLE door (id int);
    CREATE RULE instead AS ON INSERT TO door DO INSTEAD INSERT INTO t VALUES (new.id);
    CREATE TABLE both_doors (id int);
    CREATE RULE also AS ON INSERT TO both_doors DO ALSO INSERT INTO t VALUES (new.id)
"""


@dataclass(frozen=True)
class Form:
    """In its texts <r> is the query and <name> is a new name. The last of "steps" gives the ids."""

    steps: tuple
    setup: str = ""
    effect: str = "writes"  # or "reads", or "nothing"
    is_safe: bool = True
    # Its rows go through a function's variables, which consume 'writes' takes for a look.
    is_indirect: bool = False
    commits: bool = False
    since: int = 0  # the first PostgreSQL that has it, if Greenplum 6 has not
    weight: int = 1


def into_t(*steps, **traits):
    return Form((*steps, "SELECT id FROM t"), **traits)


def block(body):
    return f"DO $do$DECLARE m record; ids int[]; BEGIN {body}; END$do$"


IDS = "SELECT id FROM <r> r"
INSERT = f"INSERT INTO t {IDS}"
LOOP = f"FOR m IN {IDS} ORDER BY id LOOP INSERT INTO t VALUES (m.id)"
CURSOR = f"DECLARE <name> CURSOR FOR {IDS} ORDER BY id"
ARRAY = "CREATE FUNCTION <name>() RETURNS int[] {} LANGUAGE sql AS $$SELECT array_agg(id) FROM <r> r$$"
ROWS = f"CREATE FUNCTION <name>() RETURNS SETOF int LANGUAGE sql AS $${IDS} ORDER BY id$$"
PROCEDURE = "CREATE PROCEDURE <name>() LANGUAGE plpgsql AS $$DECLARE m record; BEGIN {}; END$$"
NO_DATA = f"CREATE MATERIALIZED VIEW <name> AS {IDS} WITH NO DATA"

FORMS = [
    into_t(INSERT, weight=14),
    into_t(f"EXPLAIN ANALYZE {INSERT}"),
    into_t(f"PREPARE <name> AS {INSERT}", "EXECUTE <name>", "DEALLOCATE <name>"),
    into_t(f"INSERT INTO door {IDS}"),
    into_t(f"INSERT INTO both_doors {IDS}", is_safe=False),
    into_t(f"INSERT INTO t SELECT * FROM unnest(ARRAY({IDS}))"),
    into_t(f"INSERT INTO t SELECT * FROM unnest(ARRAY({IDS})) ORDER BY 1 LIMIT 3", is_safe=False),
    into_t(block(INSERT)),
    into_t("SELECT <name>()", setup=f"CREATE FUNCTION <name>() RETURNS void LANGUAGE sql AS $${INSERT}$$"),
    into_t(block(f"{LOOP}; END LOOP"), is_indirect=True),
    into_t(block(f"{LOOP}; EXIT WHEN m.id > 12; END LOOP"), is_safe=False),
    into_t(
        block("SELECT array_agg(id) INTO ids FROM <r> r; INSERT INTO t SELECT unnest(ids)"), is_indirect=True
    ),
    into_t("INSERT INTO t SELECT unnest(<name>())", setup=ARRAY.format("STABLE"), is_safe=False),
    into_t("INSERT INTO t SELECT * FROM unnest(<name>())", setup=ARRAY.format("VOLATILE"), is_safe=False),
    into_t("INSERT INTO t SELECT <name>() LIMIT 3", setup=ROWS, is_safe=False),
    into_t(
        "INSERT INTO t SELECT id FROM stored WHERE id = ANY (<name>())",
        setup=ARRAY.format("STABLE"),
        is_safe=False,
    ),
    into_t(
        "CALL <name>()",
        setup=PROCEDURE.format(f"{LOOP}; COMMIT; END LOOP"),
        is_safe=False,
        commits=True,
        since=11,
    ),
    into_t(
        "CALL <name>()",
        setup=PROCEDURE.format(f"{LOOP}; END LOOP; COMMIT"),
        is_indirect=True,
        commits=True,
        since=11,
    ),
    Form((f"CREATE TABLE <name> AS {IDS}", "TABLE <name>")),
    Form(("REFRESH MATERIALIZED VIEW <name>", "TABLE <name>"), NO_DATA),
    Form((f"INSERT INTO keyed {IDS} RETURNING id",)),
    Form((f"WITH w AS (INSERT INTO keyed {IDS} RETURNING id) SELECT FROM w LIMIT 1", "SELECT id FROM keyed")),
    Form(
        (
            "INSERT INTO keyed SELECT id, 0 FROM stored",
            "UPDATE keyed SET o = __offset FROM <r> r WHERE r.id = keyed.id AND o < __offset",
            "SELECT id FROM keyed WHERE o > 0",
        )
    ),
    Form(
        (
            "INSERT INTO keyed SELECT id, __offset FROM <r> r ON CONFLICT (id)"
            " DO UPDATE SET o = excluded.o WHERE keyed.o < excluded.o RETURNING id",
        ),
        since=10,
    ),
    Form(
        (
            "MERGE INTO keyed USING <r> r ON r.id = keyed.id WHEN MATCHED AND o < __offset"
            " THEN UPDATE SET o = __offset WHEN NOT MATCHED THEN INSERT VALUES (r.id, __offset)",
            "SELECT id FROM keyed",
        ),
        since=15,
    ),
    Form((IDS,), effect="reads", weight=4),
    Form((CURSOR, "FETCH ALL FROM <name>"), effect="reads"),
    Form((CURSOR, "FETCH 3 FROM <name>"), effect="reads", is_safe=False),
    into_t(f"EXPLAIN {INSERT}", effect="nothing"),
    into_t(
        "EXPLAIN SELECT * FROM stored WHERE id = ANY (<name>())",
        setup=ARRAY.format("STABLE"),
        effect="nothing",
    ),
    into_t(f"CREATE TABLE <name> AS {IDS} WITH NO DATA", effect="nothing"),
    into_t("REFRESH MATERIALIZED VIEW <name> WITH NO DATA", setup=NO_DATA, effect="nothing"),
    into_t("SAVEPOINT s", INSERT, "ROLLBACK TO s", effect="nothing"),
]

# Each changes the plans that the same queries get.
PLANNER_SWITCHES = ["hashjoin", "mergejoin", "nestloop", "hashagg", "material", "seqscan", "sort"]


@dataclass(frozen=True)
class Statement:
    query: Query
    form: Form
    setup: list
    steps: list
    switches_off: list


def generate(seed, version, chance):
    """The seed also goes into the names of the statement's objects."""
    queries = Queries(chance, f"o_{seed}")
    query = queries.query(chance.randint(0, 4))
    forms = [form for form in FORMS if form.since <= version]
    if version >= 17 and query.calls_function:
        # REFRESH sets its own search_path there, so a function's body would not find its tables.
        forms = [form for form in forms if form.setup != NO_DATA]
    (form,) = chance.choices(forms, [form.weight for form in forms])
    parts = {"r": query.source, "name": queries.new_name()}
    return Statement(
        query,
        form,
        [*query.setup, *([fill(form.setup, **parts)] if form.setup else [])],
        [fill(step, **parts) for step in form.steps],
        chance.sample(PLANNER_SWITCHES, chance.choice([0, 0, 1, 2])),
    )
