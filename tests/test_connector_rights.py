"""A connector has its owner's rights and no more, and is its owner's alone."""

import json
from types import SimpleNamespace

import pytest

from support.connectors import Connector


@pytest.fixture
def owned(workspace, db, kafka, table):
    """An ordinary role's sink, with a good message and a bad one waiting."""
    role = workspace.role()
    topic = kafka.topic(1, [{"id": 1}, "bad"])
    source = table("id int", topic)
    db.run(f"GRANT SELECT ON {source} TO {role}")
    session = workspace.connect(user=role)
    session.run("CREATE TABLE t (id int)")
    connector = Connector(session, "sink", source, "t", errors_tolerance="all")
    yield SimpleNamespace(role=role, db=session, source=source, connector=connector, name=connector.name)
    db.run("ROLLBACK")
    db.run("SELECT kafka.drop_connector(%s)", connector.name)


def add_trigger(owned, body, deferred=False):
    owned.db.run(
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; RETURN NULL; END$$"
    )
    kind, timing = ("CONSTRAINT", "INITIALLY DEFERRED") if deferred else ("", "")
    owned.db.run(f"CREATE {kind} TRIGGER f AFTER INSERT ON t {timing} FOR EACH ROW EXECUTE PROCEDURE f()")


def test_others_see_and_change_nothing(workspace, owned):
    assert owned.connector.run() == 2
    other = workspace.connect(user=workspace.role())
    for view in ("connector_status", "connector_tasks", "connector_runs", "dead_letters"):
        assert len(owned.db.rows(f"SELECT * FROM kafka.{view}")) == 1
        assert other.rows(f"SELECT * FROM kafka.{view}") == []
    assert other.run("DELETE FROM kafka.dead_letters").rowcount == 0
    for verb in ("run", "drop", "pause", "resume", "stop", "restart"):
        assert other.error(f"SELECT kafka.{verb}_connector(%s)", owned.name).sqlstate == "42704"
    for call in ("connector_offsets(%s)", "replay_dead_letters(%s)", "alter_connector(%s, '{}')"):
        assert other.error(f"SELECT kafka.{call}", owned.name).sqlstate == "42704"
    for private in ("* FROM kafka._connectors", "* FROM kafka._dead_letters", "kafka._change_rows('')"):
        assert other.error(f"SELECT {private}").sqlstate == "42501"
    assert (
        other.error("SELECT kafka.create_connector('x', %s)", json.dumps(owned.connector.config)).sqlstate
        == "42501"
    )


def test_the_owners_rights_count_whoever_runs_it(workspace, db, server, owned):
    def refusal():
        return db.error("SELECT kafka.run_connector(%s)", owned.name)

    db.run(f"REVOKE SELECT ON {owned.source} FROM {owned.role}")
    assert refusal().sqlstate == "42501"
    db.run(f"GRANT SELECT ON {owned.source} TO {owned.role}; ALTER TABLE t OWNER TO {workspace.role()}")
    assert refusal().sqlstate == "42501"
    db.run(f"GRANT INSERT ON t TO {owned.role}; DROP USER MAPPING FOR PUBLIC SERVER {server}")
    db.run(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server}")
    assert "user mapping not found" in refusal()
    db.run(f"CREATE USER MAPPING FOR {owned.role} SERVER {server}")
    assert db.value("SELECT kafka.run_connector(%s)", owned.name) == 2


@pytest.mark.parametrize("deferred", [False, True])
def test_triggers_run_as_the_owner(db, owned, deferred):
    add_trigger(owned, "RAISE WARNING 'running as %', current_user", deferred)
    db.run("SELECT kafka.run_connector(%s)", owned.name)
    assert [warning.message.split()[2] for warning in db.warnings] == [owned.role]


@pytest.mark.parametrize("body", ["RESET ROLE", "RESET SESSION AUTHORIZATION"])
def test_a_trigger_cannot_take_the_callers_role(db, owned, body):
    add_trigger(owned, f"PERFORM set_config('{body[6:].lower().replace(' ', '_')}', session_user, false)")
    assert db.error("SELECT kafka.run_connector(%s)", owned.name).sqlstate == "42501"


@pytest.mark.postgres
def test_a_trigger_leaves_nothing_for_the_caller(db, owned):
    add_trigger(owned, "SET search_path = elsewhere")
    path = db.value("SHOW search_path")
    db.run("BEGIN")
    db.run("SELECT kafka.run_connector(%s)", owned.name)
    assert db.value("SHOW search_path") == path
    db.run("ROLLBACK")

    owned.db.run("DROP FUNCTION f CASCADE")
    add_trigger(
        owned, "IF NEW.id = 1 THEN SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (2); END IF", True
    )
    assert "cannot fire deferred trigger" in db.error("SELECT kafka.run_connector(%s)", owned.name)


def test_the_callers_search_path_supplies_nothing(owned):
    owned.db.run("CREATE FUNCTION md5(text) RETURNS text LANGUAGE sql AS 'SELECT (1 / (random() * 0))::text'")
    owned.db.run("CREATE TEMP TABLE pg_roles (x int)")
    owned.db.run("SELECT set_config('search_path', current_schema() || ', pg_catalog', false)")
    assert owned.connector.run() == 2
    assert owned.connector.status("messages") == 2
