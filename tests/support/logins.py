"""What a login to the locked-down broker must do, whichever way it is given."""

import re
import time


def statements(server, table, topic, group):
    """A read, a write and a function."""
    return [
        f"SELECT n FROM {table}",
        f"INSERT INTO {table} VALUES (4)",
        f"SELECT * FROM kafka.consumer_lag('{server}', '{group}', '{topic}')",
    ]


def assert_fails_at_once(db, statement, cause):
    """Far sooner than a patient server's timeouts, even on a busy machine."""
    start = time.monotonic()
    error = db.error(statement)
    assert time.monotonic() - start < 8, error
    assert re.search(cause, str(error), re.IGNORECASE), error
    assert error.hint, error
    return error


class Logins:
    """Options are the arguments of Workspace.server()."""

    def __init__(self, workspace, secure):
        self._workspace, self._db, self._secure = workspace, workspace.db, secure

    def patient_server(self, options):
        return self._workspace.server(**options, connect_timeout_ms=60_000, offset_fetch_timeout_ms=60_000)

    def assert_refused(self, options, cause):
        """Reads, writes and functions all fail at once, and name the cause."""
        topic = self._secure.topic()
        server = self.patient_server(options)
        table = self._workspace.table("n int", topic, server, batch_timeout_ms=60_000)
        for statement in statements(server, table, topic, "alice"):
            assert_fails_at_once(self._db, statement, cause)
        assert self._secure.client.ends(topic) == [1, 1, 1]

    def assert_accepted(self, options):
        """As alice, whose topics no other user may touch."""
        topic = self._secure.topic()
        server = self._workspace.server(**options)
        table = self._workspace.table("n int", topic, server)
        select, insert, lag = statements(server, table, topic, "alice")
        self._db.run(insert)
        assert sorted(self._db.column(select)) == [1, 2, 3, 4] and len(self._db.rows(lag)) == 3
        assert self._db.warnings == []

    def read(self, options, owner="alice"):
        """The values that a server with these options finds in a new topic."""
        table = self._workspace.table("n int", self._secure.topic(owner), self._workspace.server(**options))
        return self._db.column(f"SELECT n FROM {table} ORDER BY n")
