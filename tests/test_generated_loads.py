"""Random statements over a table with a position, against the same over an ordinary copy.

LOAD_STATEMENTS is how many to run, and LOAD_SEED the first one's seed.
"""

import contextlib
import itertools
import os
import random
import re
from collections import Counter

import psycopg
import pytest

from support import unique
from support.client import Message
from support.queries import COLUMNS, TABLES, fill
from support.statements import TARGETS, generate

COUNT = int(os.environ.get("LOAD_STATEMENTS", "300"))
FIRST_SEED = int(os.environ.get("LOAD_SEED", "0"))
SHARES = 2
# A bare INSERT may not follow an UPDATE from the same table in one transaction.
PLAIN_LOAD = "WITH w AS (INSERT INTO later SELECT id FROM f RETURNING id) TABLE w"
NOT_COUNTED = "beyond the database even without Kafka"

# Each partition has offsets 0 to 7, and its position is 2.
MESSAGES = [Message({"id": n, "k": n % 5}, partition=n % 3, timestamp=max(1, n * 1000)) for n in range(24)]
NEW = {*range(6, 24)}
START = "1970-01-01 00:00:06+00"
NEW_ROWS = "SELECT n, n % 5, n % 3, n / 3, n * 1000 FROM generate_series(6, 23) n"

KINDS = {
    "table": {"offset_storage": "table"},
    "kafka": {"offset_storage": "kafka"},
    "writes": {"offset_storage": "table", "consume": "writes"},
}
# On Greenplum, as its users have it.
STORAGE = "WITH (appendonly = true) PARTITION BY RANGE (id) (START (0) END (24) EVERY (12))"


class Trial:
    """An ordinary role's tables. Each kind, and the model, has a table f in a schema of its own."""

    def __init__(self, workspace, kafka, server, segments, optimizer):
        self._workspace, self._server, self._role = workspace, server, workspace.role()
        self._topic = kafka.topic(3, MESSAGES, config={"retention.ms": -1})
        self._settings = f"SET optimizer = {optimizer}" if segments else "SET jit = off"
        self._schemas = {kind: unique(kind) for kind in [*KINDS, "model"]}
        admin = workspace.db
        self.version = admin.connection.info.server_version // 10000
        admin.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {self._role}")
        for schema in self._schemas.values():
            admin.run(f"CREATE SCHEMA {schema} AUTHORIZATION {self._role}")
        for kind, options in KINDS.items():
            name = f"{self._schemas[kind]}.f"
            workspace.table(COLUMNS, self._topic, server, name, consumer_group=self._schemas[kind], **options)
            admin.run(f"GRANT SELECT ON {name} TO {self._role}")

        # It keeps to the planner, which is the quicker.
        self._db = db = workspace.connect(user=self._role)
        db.run("SET optimizer = off" if segments else self._settings)
        db.run(f"{TABLES}; {fill(TARGETS, storage=STORAGE if segments else '')}")
        for table in "stored", f"{self._schemas['model']}.f":
            db.run(f"CREATE TABLE {table} ({COLUMNS}); INSERT INTO {table} {NEW_ROWS}; ANALYZE {table}")
        db.run("CREATE TABLE later (id int); ANALYZE dim; ANALYZE marks; ANALYZE seen")
        self._sessions = {kind: self._connect(kind) for kind in self._schemas}
        for kind in KINDS:
            self._rewind(kind)

    def _connect(self, kind):
        """Greenplum does not tell all of a session's processes of a later SET search_path."""
        session = self._workspace.connect(user=self._role)
        session.run(f"SET search_path = {self._schemas[kind]}, {self._workspace.schema}; {self._settings}")
        return session

    def _rewind(self, kind):
        arguments = (self._server, self._schemas[kind], self._topic, START)
        self._db.run("SELECT kafka.reset_offsets(%s, %s, %s, %s)", *arguments)

    @contextlib.contextmanager
    def session(self, kind, statement, commits, is_fresh=False):
        """A session in which the statement's objects exist. What it writes or moves is undone afterwards."""
        session = usual = self._sessions[kind]
        try:
            usual.run("; ".join([*([] if commits else ["BEGIN"]), *statement.setup]))
            if is_fresh:
                session = self._connect(kind)
            if is_fresh or not commits:
                session.run("; ".join(f"SET enable_{name} = off" for name in statement.switches_off))
            yield session
        finally:
            if session is not usual:
                session.close()
            usual.run("ROLLBACK; DEALLOCATE ALL")
            if commits:
                self._db.run("TRUNCATE t, keyed, both_doors, later")
            if commits and kind in KINDS:
                self._rewind(kind)

    def wanted(self, query, passed):
        """What the query would give of those messages, but for their places in the log."""
        sources = "stored", f"(SELECT * FROM stored WHERE id IN ({', '.join(map(str, passed))}))"
        selects = [f"SELECT id FROM {fill(query.relaxed, f=source)} r" for source in sources]
        return {*self._db.column(" INTERSECT ".join(selects))}


def perform(session, statement):
    """Returns the ids that it gave, and why a position stayed."""
    notices = []
    in_block = any(step.startswith(("DECLARE", "SAVEPOINT")) for step in statement.steps)
    begins = in_block and session.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    if begins:
        session.run("BEGIN")
    for step in statement.steps:
        cursor = session.run(step)
        notices += session.notices
    ids = sorted(id for (id,) in cursor.fetchall())
    if in_block:
        session.run("COMMIT" if begins else "CLOSE ALL")
        notices += session.notices
    return ids, [notice.message.partition("stays: ")[2] for notice in notices if "stays: " in notice]


def must_load(statement, kind):
    is_a_look = kind == "writes" and (statement.query.calls_function or statement.form.is_indirect)
    # A plan does not always show whether offsets are matched by a join or by IN.
    text = " ".join([*statement.setup, *statement.steps])
    may_be_in = statement.query.calls_function or re.search(r"(?<!NOT) (IN|EXISTS) \(SELECT", text)
    # Where a key is fixed to a constant, the plan no longer joins by it.
    if "JOIN state" in text and "s WHERE k = 1" in text:
        return False
    if "__offset) NOT IN" in text or ("r JOIN seen" in text and may_be_in):
        return False
    return statement.query.is_safe and statement.form.is_safe and not is_a_look


def judge(trial, statement, kind, commits, is_fresh):
    """Returns what became of the statement. Fails if that is wrong."""
    form = statement.form
    try:
        with trial.session("model", statement, form.commits) as session:
            model, _ = perform(session, statement)
    except (psycopg.errors.FeatureNotSupported, psycopg.errors.InternalError_):
        return NOT_COUNTED

    with trial.session(kind, statement, commits, is_fresh) as session:
        try:
            given, reasons = perform(session, statement)
        except psycopg.errors.FeatureNotSupported as error:
            reason = error.diag.message_primary.rpartition('": ')[2]
            is_about_position = "cannot move" in error.diag.message_primary
            assert not (is_about_position and must_load(statement, kind)) or "did not read" in reason, reason
            if not form.commits:
                return (
                    "refused" if is_about_position or "more than once" in reason else "refused for its plan"
                )
            given, model, reasons = session.column("SELECT id FROM t"), None, None
        left = {*session.column(PLAIN_LOAD)}

    passed = NEW - left
    if form.effect == "nothing" or (form.effect == "reads" and kind == "writes"):
        assert not passed, "it passed messages"
    if (form.effect == "writes" and kind != "kafka") or reasons is None:
        assert not left & {*given}, "rows were loaded twice"
    if passed - {*given}:
        assert trial.wanted(statement.query, passed) <= {*given}, "rows were lost"
    if reasons is None:
        return "refused"
    assert given == model, "the rows are wrong"
    if must_load(statement, kind):
        assert all("did not read" in reason for reason in reasons), reasons
    return "held" if reasons else "moved" if passed else "had nothing to move"


@pytest.mark.timeout(300 + COUNT)
@pytest.mark.parametrize("share", range(SHARES))
def test_no_statement_loses_or_repeats_a_row(workspace, kafka, server, segments, share):
    """On Greenplum, odd seeds run under ORCA."""
    trial = Trial(workspace, kafka, server, segments, "on" if share else "off")
    outcomes, faults = Counter(), []
    for seed in itertools.count(FIRST_SEED + (share - FIRST_SEED) % SHARES, SHARES):
        if outcomes.total() - outcomes[NOT_COUNTED] >= COUNT / SHARES:
            break
        chance = random.Random(seed)
        statement = generate(seed, trial.version, chance)
        (kind,) = chance.choices([*KINDS], [6, 2, 2])
        commits = statement.form.commits or chance.random() < 0.1
        is_fresh = commits and chance.random() < 0.5
        try:
            outcomes[judge(trial, statement, kind, commits, is_fresh)] += 1
        except (AssertionError, psycopg.Error) as error:
            assert type(error) is not psycopg.OperationalError, f"seed {seed} broke a connection"
            outcomes["faults"] += 1
            script = ";\n".join([*statement.setup, *statement.steps])
            setting = (
                f"{kind}{', committed' * commits}{', new session' * is_fresh}, off: {statement.switches_off}"
            )
            faults.append(f"-- seed {seed}, {setting}: {str(error).splitlines()[0]}\n{script}")
    print(dict(outcomes))
    assert not faults, "\n\n".join([f"{len(faults)} faults; the shortest:", *sorted(faults, key=len)[:40]])
    assert outcomes["moved"] >= COUNT // SHARES // 4
