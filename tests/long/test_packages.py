"""Each way to install gives a server, away from the checkout, that runs the demo."""

import json
import os

import pytest

from sandboxlib.database import Database
from sandboxlib.installation import Installation
from sandboxlib.system import REPO, run
from sandboxlib.worker import Worker

# They share the demo's topics.
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("demo")]


def package(goal, installation, folder):
    variables = {"PG_CONFIG": str(installation.pg_config), "PACKAGE_DIR": str(folder)}
    return run(["make", "-s", "-C", REPO, goal], env=os.environ | variables).strip()


def make(source, installation, *goals):
    variables = [f"PG_CONFIG={installation.pg_config}", f"DESTDIR={installation.root}"]
    for goal in goals:
        run(["make", "-s", "-j2", goal, *variables], cwd=source)


def from_deb(installation, folder):
    file = package("deb", installation, folder)
    assert "libcurl" in run(["dpkg-deb", "--field", file, "Depends"])
    run(["dpkg-deb", "--extract", file, installation.root])
    assert list(installation.root.glob("usr/share/kafka-fdw-*/monitoring/alerts.yml"))


def from_rpm(installation, folder):
    file = package("rpm", installation, folder)
    assert "libcurl" in run(["rpm", "--query", "--package", "--requires", file])
    run(["sh", "-c", 'rpm2archive -n - <"$0" | tar -x', file], cwd=installation.root)
    assert list(installation.root.glob("usr/share/kafka-fdw-*/monitoring/alerts.yml"))


def from_dist(installation, folder):
    run(["tar", "-xf", package("dist", installation, folder)], cwd=folder)
    (source,) = (path for path in folder.iterdir() if path.is_dir())
    make(source, installation, "all", "install")


def from_git(installation, folder):
    run(["git", "clone", REPO.as_uri(), folder / "clone"])
    make(folder / "clone", installation, "all", "install", "uninstall")
    assert not [path for path in installation.root.rglob("kafka[-_]fdw*") if path.is_file()]
    make(folder / "clone", installation, "install", "clean")
    assert run(["git", "status", "--porcelain", "--ignored"], cwd=folder / "clone") == ""


@pytest.mark.parametrize("install", [from_deb, from_rpm, from_dist, from_git])
def test_the_demo_runs(install, sandbox, kafka, segments, tmp_path, monkeypatch):
    # Optimizing takes most of a build from nothing, so only the deb is built as it ships.
    if install is not from_deb:
        monkeypatch.setenv("COPT", f"{os.environ.get('COPT', '')} -O0")
    home = sandbox.scratch("installed")
    installation = Installation.create(home / "root", sandbox.database.installation.pg_config)
    install(installation, tmp_path)

    database = Database.create(home, installation, segments)
    database.sql("CREATE EXTENSION kafka_fdw")
    worker = Worker(home / "worker")
    worker.start(database)
    kafka.topic(3, name="orders")
    kafka.topic(1, name="shop.public.customers")
    database.sql(f"\\set brokers {kafka.bootstrap}\n" + (REPO / "scripts" / "demo.sql").read_text())

    assert database.sql("SELECT count(*), sum(price) FROM sales") == "4|53.65"
    assert database.sql("SELECT count(*), sum(price) FROM order_book") == "4|50.65"
    assert database.sql("SELECT * FROM ods.customers ORDER BY id") == "1|Ann|\n2|Bob|1990-01-01"
    assert database.sql("SELECT count(problem) FROM kafka.check('kafka')") == "0"
    worker.kill()
    database.stop()
    kafka.delete_topic("orders")
    kafka.delete_topic("shop.public.customers")


def test_pgxn_is_told_the_version(db):
    meta = json.loads((REPO / "META.json").read_text())
    assert meta["version"] == meta["provides"]["kafka_fdw"]["version"] == db.value("SELECT kafka.version()")
