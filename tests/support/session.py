"""A database connection with short helpers."""

from dataclasses import dataclass

import psycopg
import pytest
from psycopg import sql


@dataclass
class Report:
    """An error, warning or notice. `"text" in report` searches all its fields."""

    severity: str
    sqlstate: str
    message: str
    detail: str
    hint: str
    context: str

    @classmethod
    def of(cls, diag):
        fields = (diag.message_primary, diag.message_detail, diag.message_hint, diag.context)
        return cls(diag.severity, diag.sqlstate, *(field or "" for field in fields))

    def __str__(self):
        return "\n".join((self.message, self.detail, self.hint, self.context))

    def __contains__(self, text):
        return text in str(self)


def options_clause(options):
    """OPTIONS (...) for a dict, leaving out what is None."""
    pairs = [
        sql.SQL("{} {}").format(
            sql.Identifier(name), str(value).lower() if type(value) is bool else str(value)
        )
        for name, value in options.items()
        if value is not None
    ]
    return f"OPTIONS ({sql.SQL(', ').join(pairs).as_string()})" if pairs else ""


class Session:
    """In autocommit mode. Parameters (%s) are bound in the client, so DDL takes them too."""

    def __init__(self, **parameters):
        self.connection = psycopg.connect(
            autocommit=True, cursor_factory=psycopg.ClientCursor, client_encoding="UTF8", **parameters
        )
        self.pid = self.connection.info.backend_pid
        # What the latest statement reported.
        self.notices = []
        self.connection.add_notice_handler(lambda diag: self.notices.append(Report.of(diag)))

    @property
    def warnings(self):
        return [notice for notice in self.notices if notice.severity == "WARNING"]

    def run(self, statement, *parameters):
        """Returns the cursor, for its rowcount."""
        self.notices = []
        return self.connection.execute(statement, parameters or None)

    def rows(self, statement, *parameters):
        return self.run(statement, *parameters).fetchall()

    def column(self, statement, *parameters):
        return [value for (value,) in self.rows(statement, *parameters)]

    def value(self, statement, *parameters):
        (value,) = self.column(statement, *parameters)
        return value

    def error(self, statement, *parameters):
        """The Report of a statement that must fail, and must not take the backend with it."""
        with pytest.raises(psycopg.Error) as caught:
            self.run(statement, *parameters)
        assert not self.connection.broken, f"the connection was lost: {caught.value}"
        return Report.of(caught.value.diag)

    def cancel(self):
        self.connection.cancel_safe()

    def close(self):
        if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
            self.cancel()
        self.connection.close()
