"""The manual's examples run, its lists are whole, and its links and quoted errors exist."""

import re

from sandboxlib.system import REPO
from support.client import Client, Message
from support.connectors import event

PAGES = {page.name: page for page in [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]}
SERVER = """
    CREATE EXTENSION kafka_fdw;
    CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_fdw OPTIONS (brokers 'localhost:9092');
    CREATE USER MAPPING FOR PUBLIC SERVER kafka;
"""
# For each page, a script in which {} stands for its next example, and the last line that it prints.
SCRIPTS = {
    "README.md": ("{} TABLE orders;", "1|kettle|24.90"),
    "install.md": ("CREATE EXTENSION kafka_fdw; {} {} SELECT count(*) FROM pg_user_mappings;", "2"),
    "reading.md": (SERVER + "{} {} SELECT kind, count(*) FROM events GROUP BY 1;", "click|2000"),
    "incremental-loads.md": (
        SERVER + "CREATE TABLE events (id bigint, kind text); {} {} {} INSERT INTO events TABLE new_events;"
        "SELECT count(*) FROM events;",
        "2500",
    ),
    "writing.md": (
        SERVER + "CREATE TABLE orders AS SELECT 7 AS id, 'paid'::text AS status; {} {} TABLE order_events;",
        "7|paid|7",
    ),
    "sources.md": (
        SERVER + "{} {} SELECT kafka.run_connector('accounts'); TABLE payment_events;",
        "7|18",
    ),
    "schemas.md": ("CREATE EXTENSION kafka_fdw; {} SELECT item FROM orders;", "kettle"),
    "inference.md": (SERVER.replace("SERVER kafka", "SERVER k") + "{} SELECT count(*) FROM clicks;", "3"),
    "registries.md": (
        "CREATE EXTENSION kafka_fdw; {} {} ALTER FOREIGN TABLE order_events OPTIONS (end_offset 'latest');"
        "SELECT * FROM order_events WHERE status = 'paid';",
        "7|paid",
    ),
    "change-events.md": (SERVER + "{} TABLE order_changes;", "c|1|teapot|"),
    "connectors.md": (
        SERVER + "{} SELECT kafka.run_connector('orders'); {} {} TABLE orders;",
        "1|teapot|18",
    ),
    "transforming.md": (
        SERVER + "{} {} SELECT kafka.run_connector('clicks'); TABLE daily;",
        "2026-01-02|2|3.00",
    ),
    "worker.md": ("{} {} SELECT pg_has_role('kafka_worker', 'sales', 'MEMBER');", "t"),
    "mirroring.md": (SERVER + "{} SELECT id, item, price FROM ods.orders;", "1|teapot|18"),
    "kafka-connect.md": (
        SERVER + "{} SELECT kafka.run_connector('shop-sink'); TABLE ods_shop_public_orders;",
        "1|teapot|18",
    ),
    "logins.md": ("CREATE EXTENSION kafka_fdw; {} SELECT usename FROM pg_user_mappings;", "etl"),
    "monitoring.md": (
        SERVER + "{}" * 6 + "SELECT rolconfig FROM pg_roles WHERE rolname = 'etl';",
        "{kafka_fdw.idle_timeout=30s}",
    ),
}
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


def examples(name):
    return re.findall(r"```sql\n(.*?)```", PAGES[name].read_text(), re.DOTALL)


def test_every_example_is_in_a_script():
    counts = {name: len(examples(name)) for name in PAGES if examples(name)}
    assert counts == {name: script.count("{}") for name, (script, _) in SCRIPTS.items()}


def test_the_examples_run(private_database, private_kafka, registry):
    kafka = Client(private_kafka().bootstrap)
    kafka.topic(name="orders")
    kafka.topic(name="order-events")
    kafka.topic(1, [{"id": n, "kind": "click"} for n in range(2000)], name="events")
    click = {"at": "2026-01-03T01:00+03", "cents": 150}
    kafka.topic(1, [click | {"kind": kind} for kind in ("sale", "test", "sale")], name="clicks")
    order = event("c", id=1, item="teapot", price=18) | {"source": {}}
    kafka.topic(1, [Message(order, '{"id": 1}')], name="shop.public.orders")

    for number, (name, (script, last_line)) in enumerate(SCRIPTS.items()):
        text = script.format(*(f"\n{example}" for example in examples(name)))
        text = re.sub(r"'(localhost|kafka):9092'", f"'{kafka.bootstrap}'", text)
        text = text.replace("http://registry:8081", registry.url)
        private_database.sql(f"CREATE DATABASE page{number}")
        assert private_database.sql(text, PGDATABASE=f"page{number}").splitlines()[-1] == last_line, name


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


def test_the_connectors_page_has_every_key(db):
    keys = db.column("SELECT key FROM kafka.connector_settings")
    page = PAGES["connectors.md"].read_text()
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
    for name in "troubleshooting.md", "incremental-loads.md", "monitoring.md":
        for table in re.findall(
            r"^\| (?:the error says|it says|WARNING) \|.*?\n\n",
            PAGES[name].read_text(),
            re.DOTALL | re.MULTILINE,
        ):
            quotes |= {
                quote for row in table.splitlines()[:-1] for quote in re.findall("`(.*?)`", row.split("|")[1])
            }

    def is_in_source(quote):
        return all(piece in source for piece in re.split(r"^could not |: | N ", quote))

    assert len(quotes) > 50 and {quote for quote in quotes if not is_in_source(quote)} <= OTHERS_ERRORS
