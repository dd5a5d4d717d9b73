"""Code that a role attaches to anything runs as that role, whoever drives its connectors.

Each place gets a probe, which writes current_user to the server's log: that works on
a segment, in a worker's session, and in a subtransaction that is rolled back.
"""

import contextlib
import functools
import json
import re

import psycopg
import pytest

from sandboxlib.system import REPO, wait_until
from support.client import Message
from support.connectors import request

pytestmark = pytest.mark.xdist_group("connector_probes")

PROBE = """
    CREATE FUNCTION probe(place text, value anyelement) RETURNS anyelement IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        RAISE LOG 'probe of {schema} in % ran as %.', place, current_user;
        RETURN value;
    END$$;
    CREATE FUNCTION fired() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM {schema}.probe(TG_ARGV[0], 0);
        RETURN NEW;
    END$$;
"""
TYPES = """
    CREATE DOMAIN checked AS int CHECK (probe('domain', VALUE) IS DISTINCT FROM 13);
    CREATE DOMAIN bound AS int CHECK (probe('range', VALUE) IS DISTINCT FROM 13);
    CREATE TYPE span AS RANGE (subtype = bound);
    CREATE TYPE mood AS ENUM ('calm');
    CREATE FUNCTION mood_text(mood) RETURNS text IMMUTABLE LANGUAGE sql
        AS $$SELECT {schema}.probe('cast', '[]'::text)$$;
    CREATE CAST (mood AS text) WITH FUNCTION mood_text(mood) AS ASSIGNMENT;
    CREATE DOMAIN code AS int;
    CREATE FUNCTION same(code, int) RETURNS bool IMMUTABLE LANGUAGE sql
        AS $$SELECT {schema}.probe('operator', pg_catalog.int4eq($1, $2))$$;
    CREATE OPERATOR = (leftarg = code, rightarg = int, procedure = same);
"""
COLUMNS = "id int, n checked, s span, m mood"
TABLES = """
    CREATE TABLE inserted (id int, n checked, s span, m text, d int DEFAULT probe('default', 1),
        CHECK (probe('constraint', id) <> 5));
    CREATE INDEX ON inserted (probe('index', id));
    CREATE TRIGGER early BEFORE INSERT ON inserted FOR EACH ROW EXECUTE PROCEDURE fired('trigger');
    CREATE CONSTRAINT TRIGGER late AFTER INSERT ON inserted INITIALLY DEFERRED
        FOR EACH ROW EXECUTE PROCEDURE fired('deferred trigger');
    CREATE TABLE upserted (id code, n checked, s span, m text);
    INSERT INTO upserted (id) VALUES (1);
    CREATE TABLE ruled (id int);
    CREATE TABLE audit (id int);
    CREATE RULE also AS ON INSERT TO ruled DO ALSO INSERT INTO audit VALUES (probe('rule', NEW.id));
    CREATE TABLE mistyped (id int, __headers mood);
    CREATE TABLE sent (id serial, n checked, changed timestamptz DEFAULT now());
    INSERT INTO sent (n) VALUES (1);
    CREATE VIEW viewed AS SELECT probe('view', id) AS id, n, changed FROM sent;
"""
POLICY = """
    ALTER TABLE upserted ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON upserted USING (probe('policy', id) > 0);
"""
# A twin of each built-in function that the extension's source names, and of each common operator.
TWINS = """
    DO $do$
    DECLARE
        f record;
    BEGIN
        FOR f IN
            SELECT proname, oidvectortypes(proargtypes) AS types, prorettype::regtype, proretset, provolatile,
                oprname, oprleft::regtype, oprright::regtype,
                (SELECT string_agg('$' || n, ', ') FROM generate_series(1, pronargs) n) AS arguments
            FROM pg_proc p LEFT JOIN pg_operator ON oprcode = p.oid AND oprkind = 'b'
            WHERE pronamespace = 11 AND provariadic = 0 AND prosrc !~ '^(aggregate_dummy|window_)'
                AND oidvectortypes(proargtypes) || prorettype::regtype
                    !~ 'internal|cstring|"any"|record|anycompatible'
                AND (proname = ANY (%s) AND oprname IS NULL OR ARRAY[oprleft, oprright]::regtype[]
                    <@ '{{int4, int8, oid, name, text, json, jsonb}}')
        LOOP
            BEGIN
                EXECUTE format('CREATE FUNCTION twins.%%I(%%s) RETURNS %%s %%s %%s LANGUAGE sql AS %%L',
                    f.proname, f.types, CASE WHEN f.proretset THEN 'SETOF' END, f.prorettype,
                    CASE f.provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE' END,
                    format('SELECT {schema}.probe(''search_path'', 0); SELECT pg_catalog.%%I(%%s)',
                        f.proname, f.arguments));
            EXCEPTION WHEN duplicate_function THEN
            END;
            -- A source compares rows with these two, which takes an operator class.
            IF f.oprname NOT IN ('<=', '>') THEN
                EXECUTE format('CREATE OPERATOR twins.%%s (leftarg = %%s, rightarg = %%s,'
                    ' procedure = twins.%%I)', f.oprname, f.oprleft, f.oprright, f.proname);
            END IF;
        END LOOP;
    END$do$
"""
TEMPORARY_TYPES = ["text", "int8", "oid", "json", "jsonb", "bytea", "timestamptz", "regclass", "name"]
TEMPORARY_VIEWS = ["pg_class", "pg_roles", "pg_locks", "pg_settings", "pg_stat_activity", "pg_namespace"]
PLACES = {
    "domain",
    "range",
    "cast",
    "operator",
    "default",
    "constraint",
    "index",
    "rule",
    "view",
    "search_path",
}


@pytest.fixture
def workspace(worker_workspace):
    return worker_workspace


def names_in_source():
    files = [*REPO.glob("sql/**/*.sql"), *REPO.glob("src/**/*.c"), *REPO.glob("worker/*.c")]
    return sorted({name for file in files for name in re.findall(r"\b([a-z_0-9]+)\(", file.read_text())})


def hide_builtins_in_pg_temp(session, schema):
    probe = f"{schema}.probe('pg_temp', true)"
    for name in TEMPORARY_VIEWS:
        session.run(f"CREATE TEMP VIEW {name} AS SELECT * FROM pg_catalog.{name} WHERE {probe}")
    for name in TEMPORARY_TYPES:
        session.run(f"CREATE DOMAIN pg_temp.{name} AS pg_catalog.{name} CHECK ({probe})")


def configurations(incoming, outgoing):
    sink = {"connector.class": "sink", "foreign.table": incoming, "errors.tolerance": "all"}
    source = {"connector.class": "source", "foreign.table": outgoing, "table.name": "viewed"}
    source |= {"incrementing.column.name": "id", "timestamp.column.name": "changed"}
    upsert = {"insert.mode": "upsert", "pk.fields": "id", "delete.enabled": True}
    return {
        "inserted": sink | {"table.name": "inserted"},
        "upserted": sink | upsert | {"table.name": "upserted"},
        "ruled": sink | {"table.name": "ruled"},
        "created": sink | {"table.name": "created", "auto.create": True, "auto.evolve": True},
        **{mode: source | {"mode": mode} for mode in ("bulk", "incrementing", "timestamp+incrementing")},
    }


def drive_by_sql(session, name, config):
    """Every name here has its schema, so that the test's own SQL runs no probe."""

    def call(function, *arguments):
        return session.value(f"SELECT kafka.{function}({', '.join(['%s'] * len(arguments))})", *arguments)

    call("alter_connector", name, config)
    wait_until(lambda: call("run_connector", name) > 0, f"a batch of {name}", 60)
    call("replay_dead_letters", name)
    for view in (
        "connector_status",
        "connector_tasks",
        "connector_runs",
        "connector_settings",
        "dead_letters",
    ):
        session.run(f"SELECT * FROM kafka.{view}")
    session.run("DELETE FROM kafka.dead_letters")
    offsets = call("connector_offsets", name)
    for verb in ("pause", "restart", "stop"):
        call(f"{verb}_connector", name)
    call("set_connector_offsets", name, json.dumps(offsets) if offsets["offsets"] else None)
    call("set_connector_offsets", name, None)
    call("resume_connector", name)
    call("drop_connector", name)


def drive_by_worker(worker, login, name, config):
    ask = functools.partial(request, worker.address, login=f"{login}:", name=name)
    has_run = re.compile(rf'_batches_total{{connector="{re.escape(name)}"}} [1-9]')
    wait_until(lambda: has_run.search(ask("GET", "/metrics")[1]), f"a batch of {name}", 60)
    steps = [("GET", part) for part in ("", "/config", "/status", "/tasks", "/tasks/0/status", "/offsets")]
    steps += [("PUT", "/config"), ("PUT", "/pause"), ("PUT", "/resume"), ("POST", "/tasks/0/restart")]
    steps += [("POST", "/restart"), ("PUT", "/stop"), ("DELETE", "/offsets"), ("DELETE", "")]
    for method, part in steps:
        status, answer = ask(
            method, f"/connectors/{{}}{part}", config.encode() if part == "/config" else None
        )
        assert status < 300, answer


@pytest.mark.parametrize("driver", ["owner", "member", "superuser", "member's worker", "superuser's worker"])
def test_probes_see_only_their_role(
    sandbox, dbname, workspace, db, segments, kafka, server, start_worker, driver
):
    schema, owner, member = workspace.schema, workspace.role(), workspace.role()
    login = {"owner": owner, "member": member, "superuser": "postgres"}[driver.partition("'")[0]]
    good = {"id": 1, "n": 1, "s": "[1,2)", "m": "calm"}
    bad = [good | {"n": 13}, good | {"s": "[1,13)"}, good | {"id": 5}, "{"]
    topic = kafka.topic(1, [good, *bad, good, Message(None, "7")])
    db.run(f"GRANT {owner} TO {member}; GRANT USAGE ON FOREIGN SERVER {server} TO {owner}")
    db.run(f"CREATE SCHEMA twins AUTHORIZATION {owner}; GRANT USAGE ON SCHEMA twins TO PUBLIC")

    own = workspace.connect(user=owner)
    own.run((PROBE + TYPES + TABLES + ("" if segments else POLICY)).format(schema=schema))
    for name, columns, its_topic in (
        ("incoming", COLUMNS, topic),
        ("outgoing", "id int, n checked", kafka.topic(1)),
        ("odd", "id int, __headers mood", topic),
    ):
        own.run(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER {server} OPTIONS (topic %s)", its_topic)
    own.run(TWINS.format(schema=schema), names_in_source())
    session = own if driver == "owner" else workspace.connect(user=login)
    logs = {log: log.stat().st_size for log in (s.folder / "server.log" for s in sandbox.database.servers)}

    path = f"twins, {schema}, pg_catalog"
    db.run(f"ALTER DATABASE {dbname} SET search_path = {path}")
    hide_builtins_in_pg_temp(own, schema)
    for each in (own, session):
        each.run(f"SET search_path = {path}")

    with contextlib.suppress(psycopg.errors.InvalidParameterValue, psycopg.errors.DatatypeMismatch):
        odd = {"connector.class": "sink", "foreign.table": "odd", "table.name": "mistyped"}
        own.run("SELECT kafka.create_connector('odd', %s)", json.dumps(odd))
        session.run("SELECT kafka.replay_dead_letters('odd')")
    configs = {name: json.dumps(config) for name, config in configurations("incoming", "outgoing").items()}
    for name, config in configs.items():
        assert own.value("SELECT kafka.validate_connector(%s)", config) == {}
        own.run("SELECT kafka.create_connector(%s, %s)", name, config)
    worker = start_worker("--trust-logins", user=login) if "worker" in driver else None
    for name, config in configs.items():
        if worker:
            drive_by_worker(worker, login, name, config)
        else:
            drive_by_sql(session, name, config)
    own.run("SELECT NULL::text")
    db.run(f"ALTER DATABASE {dbname} RESET search_path")

    seen = set()
    for log, start in logs.items():
        with log.open(errors="replace") as file:
            file.seek(start)
            seen |= set(re.findall(rf"probe of {schema} in ([\w ]+) ran as (\w+)\.", file.read()))
    assert {(place, role) for place, role in seen if role != owner} == set()
    wanted = PLACES | {"trigger", "deferred trigger", "pg_temp"} | (set() if segments else {"policy"})
    assert {place for place, _ in seen} == wanted
