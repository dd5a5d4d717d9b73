"""One test's own database objects."""

from support import unique
from support.session import Session, options_clause


class Workspace:
    """A schema, and the sessions, roles and foreign servers that go with it."""

    def __init__(self, cleaner=None, **parameters):
        """cleaner is a Session to drop it all with. The parameters are libpq's, for another database."""
        self._cleaner = cleaner
        self.schema = unique("test")
        self._parameters = parameters
        self._sessions = []
        self._servers = []
        self._roles = []
        self.db = self.connect()
        self.db.run(f"CREATE SCHEMA {self.schema}; GRANT ALL ON SCHEMA {self.schema} TO PUBLIC")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_sessions()
        db = self._cleaner or self.connect()
        db.run(f"DROP SCHEMA IF EXISTS {self.schema} CASCADE")
        for server in self._servers:
            db.run(f"DROP SERVER IF EXISTS {server} CASCADE")
        for role in self._roles:
            db.run(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")
        self.close_sessions()

    def close_sessions(self):
        while self._sessions:
            self._sessions.pop().close()

    def connect(self, **parameters):
        """Another session in the schema; user=role logs in as that role."""
        session = Session(**self._parameters | parameters)
        session.run(f"SET search_path = {self.schema}, public; SET statement_timeout = '90s'")
        self._sessions.append(session)
        return session

    def role(self):
        """An ordinary role that can log in and use the schema."""
        name = unique("role")
        self.db.run(f"CREATE ROLE {name} LOGIN")
        self._roles.append(name)
        return name

    def server(self, brokers, mapping=(), **options):
        """A foreign server. mapping is the options of PUBLIC's user mapping, or None for no mapping."""
        name = unique("server")
        clause = options_clause({"brokers": brokers, **options})
        self.db.run(f"CREATE SERVER {name} FOREIGN DATA WRAPPER kafka_fdw {clause}")
        self._servers.append(name)
        if mapping is not None:
            self.db.run(f"CREATE USER MAPPING FOR PUBLIC SERVER {name} {options_clause(dict(mapping))}")
        return name

    def table(self, columns, topic, server, name=None, **options):
        """A foreign table. Its end_offset is 'latest' unless given; None leaves an option out."""
        name = name or unique("ft")
        clause = options_clause({"topic": topic, "end_offset": "latest", **options})
        self.db.run(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER {server} {clause}")
        return name
