"""Fixtures over the sandbox that `scripts/sandbox env` describes."""

import contextlib
import functools
import signal

import pytest

from sandboxlib.database import Database
from sandboxlib.kafka import KafkaCluster
from sandboxlib.mock import MockCluster
from sandboxlib.sandbox import Sandbox
from sandboxlib.system import end_daemons
from sandboxlib.worker import Worker
from support import unique
from support.client import Client
from support.connectors import Connector, own_database
from support.loads import Load
from support.reading import Reader
from support.registry import FakeRegistry
from support.secure import SecureKafka
from support.session import Session
from support.workspace import Workspace


def pytest_collection_modifyitems(config, items):
    other = "postgres" if Sandbox().database.segments else "greenplum"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture(scope="session")
def sandbox():
    return Sandbox()


@pytest.fixture(scope="session")
def segments(sandbox):
    """How many segments there are; 0 on PostgreSQL."""
    return len(sandbox.database.segments)


@pytest.fixture(scope="session")
def librdkafka_version():
    """That of the extension's library, such as (2, 0, 2)."""
    with contextlib.closing(Session()) as session:
        version = session.value("SELECT kafka.librdkafka_version()")
    return tuple(map(int, version.partition("-")[0].split(".")))


@pytest.fixture(scope="session")
def shared_client(sandbox):
    return Client(sandbox.kafka.bootstrap)


@pytest.fixture
def kafka(shared_client):
    """A Client of the shared broker, which no test may stop."""
    yield shared_client
    shared_client.delete_created_topics()


@pytest.fixture(scope="session")
def cleaner():
    """One for all tests, since a new session costs Greenplum a process on every segment."""
    with contextlib.closing(Session(options="-c statement_timeout=90s")) as session:
        yield session


@pytest.fixture
def workspace(cleaner):
    with Workspace(cleaner) as workspace:
        yield workspace


@pytest.fixture
def db(workspace):
    """A superuser's Session in the test's own schema."""
    return workspace.db


@pytest.fixture
def server(workspace, kafka):
    """The name of the test's own foreign server for the shared broker."""
    return workspace.server(kafka.bootstrap)


@pytest.fixture
def ordinary_db(workspace, server):
    """The same session as db, become an ordinary role's that may use the server."""
    role = workspace.role()
    workspace.db.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {role}; SET SESSION AUTHORIZATION {role}")
    return workspace.db


@pytest.fixture(
    params=[
        pytest.param("", id="heap"),
        pytest.param("row", id="ao_row", marks=pytest.mark.greenplum),
        pytest.param("column", id="ao_column", marks=pytest.mark.greenplum),
    ]
)
def create_table(request, db):
    """create_table(name, columns). Runs a test once for each way to store a table."""

    def create(name, columns, db=db):
        storage = f"WITH (appendonly = true, orientation = {request.param})" if request.param else ""
        # Greenplum 6 has no unique index on an append-optimized table.
        db.run(
            f"CREATE TABLE {name} ({columns.replace('PRIMARY KEY', '') if storage else columns}) {storage}"
        )

    return create


@pytest.fixture
def table(workspace, server):
    """table(columns, topic, **options) creates a foreign table and returns its name."""
    return functools.partial(workspace.table, server=server)


@pytest.fixture
def sink(db, create_table):
    """sink(foreign table or None, the columns of table "t" or None, **settings)"""
    made = []

    def create(source, columns, **settings):
        if columns:
            create_table("t", columns)
        made.append(Connector(db, "sink", source, settings.pop("table", "t"), **settings))
        return made[-1]

    yield create
    db.run("ROLLBACK")
    for connector in made:
        connector.call("drop_connector")


@pytest.fixture
def read(db, kafka, table):
    """read.rows(columns, messages) and the like; see Reader."""
    return Reader(db, kafka, table)


@pytest.fixture(scope="session")
def win1251_database():
    """The name of a database in a single-byte encoding, with the extension."""
    name = unique("win1251")
    with contextlib.closing(Session()) as admin:
        admin.run(f"CREATE DATABASE {name} ENCODING 'WIN1251' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0")
        with contextlib.closing(Session(dbname=name)) as session:
            session.run("CREATE EXTENSION kafka_fdw")
        yield name
        admin.run(f"DROP DATABASE {name}")


@pytest.fixture
def group():
    return unique("group")


@pytest.fixture(scope="session")
def require_kafka(sandbox):
    """require_kafka(3, 4, to="check a JWT") skips the test on an older broker."""

    def require(*version, to):
        if not sandbox.kafka.is_at_least(*version):
            pytest.skip(f"NOT TESTED: it takes Kafka {'.'.join(map(str, version))} to {to}")

    return require


@pytest.fixture
def private_kafka(sandbox):
    """private_kafka(size=1, **options) starts a real KafkaCluster that the test may stop or kill."""
    with contextlib.ExitStack() as stack:

        def start(size=1, **options):
            cluster = KafkaCluster.create(sandbox.scratch("kafka"), size, **options)
            stack.callback(cluster.kill)
            cluster.start()
            return cluster

        yield start


@pytest.fixture
def private_database(sandbox, segments):
    """A Database with the extension, whose processes are all the test's own."""
    folder = sandbox.scratch("database")
    try:
        database = Database.create(folder, sandbox.database.installation, segments)
        database.sql("CREATE EXTENSION kafka_fdw")
        yield database
    finally:
        end_daemons(folder)


@pytest.fixture(scope="module")
def dbname():
    """A database for one module, since a worker runs every connector in its own."""
    with own_database() as name:
        yield name


@pytest.fixture
def worker_workspace(dbname):
    """A module with workers makes this its workspace."""
    with Workspace(dbname=dbname) as workspace:
        workspace.db.run(f"ALTER DATABASE {dbname} SET search_path = {workspace.schema}")
        yield workspace
        workspace.close_sessions()
        db = workspace.connect()
        for name in db.column("SELECT name FROM kafka.connector_status"):
            db.run("SELECT kafka.drop_connector(%s)", name)


@pytest.fixture
def start_worker(sandbox, dbname, workspace):
    """start_worker(*arguments, user=the superuser) returns a Worker for that database."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, user="postgres"):
            worker = Worker(sandbox.scratch("worker"))
            stack.callback(worker.end, signal.SIGTERM)
            worker.start(sandbox.database, f"--dbname=dbname={dbname} user={user}", "--jobs=2", *arguments)
            return worker

        yield start


@pytest.fixture(scope="session")
def secure(sandbox):
    """The SecureKafka. There is one realm per database, so its tests share xdist_group("secure")."""
    with contextlib.ExitStack() as stack:
        yield SecureKafka(sandbox, stack)


@pytest.fixture
def mock():
    """A MockCluster of three brokers, for injecting faults."""
    with MockCluster(3) as cluster:
        yield cluster


@pytest.fixture(params=["kafka", "table"])
def storage(request):
    """Runs a test once for each offset_storage; parametrize it to choose one."""
    return request.param


@pytest.fixture
def new_load(workspace, kafka, server, group, storage):
    """new_load(partitions=3, count=9, **options) makes a Load."""
    return functools.partial(Load, workspace, kafka, server, group, storage)


@pytest.fixture
def load(new_load):
    """A Load of ids 0 to 8, in turn over three partitions."""
    return new_load()


@pytest.fixture
def registry():
    """A FakeRegistry, which keeps count of its requests and can be made to fail."""
    with FakeRegistry() as fake:
        yield fake


@pytest.fixture
def framed_table(workspace, kafka, registry):
    """As table, on a server that has the registry."""
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url, connect_timeout_ms=3000)
    return functools.partial(workspace.table, server=server)
