"""The manual's examples print what it says, its lists are whole, and its links and quoted errors exist."""

import contextlib
import re
from types import SimpleNamespace

import pytest

from sandboxlib.database import Database
from sandboxlib.kafka import KafkaCluster
from sandboxlib.system import REPO, end_daemons
from support.client import Client
from support.manual import PAGES, examples, is_as_shown, messages, psql

# What the manual takes for granted, on each page that does not create the extension itself.
SETUP = examples("install.md")[0].text
# Quoted from the server, librdkafka, OpenSSL or a broker.
OTHERS_ERRORS = {
    "could not access file",
    "could not load library",
    "could not find function",
    "user mapping not found",
    "EXECUTE ON restrictions",
    "permission denied for relation _connector_serial",
    "ssl.key.location failed",
    "failed CRC32C check",
    "Invalid username or password",
    "invalid credentials",
    "Failed to acquire SASL OAUTHBEARER token",
    "Topic authorization failed",
    "Group authorization failed",
}


@pytest.fixture(scope="module")
def own_servers(sandbox, segments):
    """The examples' roles and topics have fixed names."""
    folder = sandbox.scratch("manual")
    with contextlib.ExitStack() as stack:
        stack.callback(end_daemons, folder)
        cluster = KafkaCluster.create(sandbox.scratch("kafka"), 1)
        stack.callback(cluster.kill)
        cluster.start()
        yield Database.create(folder, sandbox.database.installation, segments), Client(cluster.bootstrap)


@pytest.fixture
def site(own_servers, kafka, registry):
    """An empty database "page", and what stands for each address in the manual."""
    database, first_kafka = own_servers
    addresses = {
        "localhost:9092": first_kafka.bootstrap,
        "new-kafka:9092": kafka.bootstrap,
        "http://registry:8081": registry.url,
    }
    database.sql("CREATE DATABASE page")
    yield SimpleNamespace(database=database, kafka=first_kafka, new_kafka=kafka, addresses=addresses)
    database.sql("""
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'page';
        DROP DATABASE page""")
    for role in database.sql("SELECT rolname FROM pg_roles WHERE oid >= 16384").split():
        database.sql(f"DROP ROLE {role}")
    for topic in first_kafka.admin.list_topics(timeout=60).topics:
        if not topic.startswith("__"):
            first_kafka.delete_topic(topic)


def produce(site, example):
    kafka = site.new_kafka if "new-kafka" in example.marks else site.kafka
    topic = example.marks["topic"]
    if topic not in kafka.admin.list_topics(timeout=60).topics:
        kafka.topic(name=topic)
    kafka.produce(topic, messages(example))


@pytest.mark.xdist_group("manual")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_print_what_the_page_shows(site, segments, page):
    other_database = "postgres" if segments else "greenplum"
    is_set_up = not any("CREATE EXTENSION" in example.text for example in examples(page))
    with psql(site.database, "page") as run:

        def check(text, shown=""):
            for address, real in site.addresses.items():
                text = text.replace(address, real)
            printed = run(text)
            assert is_as_shown(printed, shown), f"{text}\nprints\n{printed}\nand not\n{shown}"

        if is_set_up:
            check(SETUP)
        for example in examples(page):
            if "topic" in example.marks:
                produce(site, example)
            elif other_database not in example.marks:
                role = "DEFAULT" if "superuser" in example.marks or not is_set_up else "etl"
                check(f"SET SESSION AUTHORIZATION {example.marks.get('role', role)};")
                check(example.text, example.output)


@pytest.mark.parametrize(
    ("printed", "shown", "is_right"),
    [
        (" a | b\n---+---\n 1 | x\n", "a | b\n1 | x", True),
        (" a\n---\n 1\n 2\n", "a\n2", False),
        (" a\n---\n 12\n", "a\n1", False),
        ("ERROR:  no luck\nHINT:  Try again.\n", "ERROR:  no ...", True),
        ("ERROR:  no luck\n a\n---\n 1\n", "a\n1", False),
        ("WARNING:  odd\n", "", False),
        ("invalid command \\gest\n", "", False),
    ],
)
def test_an_example_can_fail(printed, shown, is_right):
    assert is_as_shown(printed, shown) == is_right


def test_no_example_or_output_is_overlooked():
    for page, file in PAGES.items():
        text, found = file.read_text(), [example for example in examples(page) if example.language == "sql"]
        assert text.count("```sql") == len(found), page
        assert len(re.findall(r"```\s+```text", text)) == sum(bool(example.output) for example in found), page


def test_the_reference_has_every_option(db, server):
    """The hints of errors list them all."""
    on_server = "CREATE SERVER s FOREIGN DATA WRAPPER kafka_fdw OPTIONS ({} 'x')"
    statements = [
        on_server.format("nonsense"),
        on_server.format('"rdkafka.nonsense"'),
        f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server} OPTIONS (nonsense 'x')",
        f"CREATE FOREIGN TABLE f (id int) SERVER {server} OPTIONS (nonsense 'x')",
        f"CREATE FOREIGN TABLE f (id int OPTIONS (nonsense 'x')) SERVER {server} OPTIONS (topic 't')",
    ]
    names = [
        name for s in statements for name in db.error(s).hint.partition(" are: ")[2].rstrip(".").split(", ")
    ]
    reference = PAGES["reference.md"].read_text().replace('"', "")
    assert len(names) > 70 and [name for name in names if f"`{name}`" not in reference] == []


def test_the_reference_has_every_function_view_and_setting(db):
    db.run("SELECT kafka.version()")
    names = db.column("""
        SELECT 'kafka.' || name FROM pg_namespace n, (
            SELECT pronamespace, proname FROM pg_proc
            UNION SELECT relnamespace, relname FROM pg_class WHERE relkind IN ('r', 'v')
        ) objects (namespace, name)
        WHERE n.oid = namespace AND nspname = 'kafka' AND name !~ '^_'
        UNION ALL SELECT name FROM pg_settings WHERE name ~ '^kafka_fdw'""")
    reference = PAGES["reference.md"].read_text()
    assert len(names) > 25 and [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []


def test_every_public_object_has_a_comment(db):
    comments = db.rows("""
        SELECT name, comment FROM pg_namespace n, (
            SELECT pronamespace, proname, obj_description(oid, 'pg_proc') FROM pg_proc
            UNION ALL SELECT relnamespace, relname, obj_description(oid, 'pg_class')
            FROM pg_class WHERE relkind IN ('r', 'v')
        ) objects (namespace, name, comment)
        WHERE n.oid = namespace AND nspname = 'kafka' AND name !~ '^_'""")
    assert len(comments) > 25 and [name for name, comment in comments if not comment] == []


def test_the_reference_has_every_key_of_a_connector(db):
    keys = db.column("SELECT key FROM kafka.connector_settings")
    page = PAGES["reference.md"].read_text()
    assert len(keys) > 10 and [key for key in keys if f"`{key}`" not in page] == []


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES.values() for link in re.findall(r"\]\(([^):]+)\)", page.read_text())
    ]
    assert len(links) > 50
    for page, link in links:
        file, _, anchor = link.partition("#")
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, f"{link} in {page.name}"


def test_quoted_errors_are_in_the_source():
    """A message may be put together from pieces."""
    files = [*REPO.glob("src/**/*.[ch]"), *REPO.glob("sql/**/*.sql"), *REPO.glob("worker/*.c")]
    source = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))
    quotes = set()
    page = PAGES["troubleshooting.md"].read_text()
    for table in re.findall(r"^\| the (?:error|warning) says \|.*?\n\n", page, re.DOTALL | re.MULTILINE):
        quotes |= {
            quote for row in table.splitlines()[:-1] for quote in re.findall("`(.*?)`", row.split("|")[1])
        }

    def is_in_source(quote):
        return all(piece in source for piece in re.split(r"^could not |: | N ", quote))

    assert len(quotes) > 50 and {quote for quote in quotes if not is_in_source(quote)} <= OTHERS_ERRORS
