"""A broker leaves the cluster while a session still has clients that know of it."""

from support import unique
from support.client import Client
from support.loads import Load


def test_a_new_group_can_load_without_it(db, workspace, private_kafka):
    """A group that has no offsets yet is looked for on every broker."""
    cluster = private_kafka(3)
    kafka = Client(cluster.bootstrap)
    server = workspace.server(cluster.bootstrap)
    before, after = (Load(workspace, kafka, server, unique("group"), "kafka", 1, 5) for _ in range(2))
    assert before.read() == [*range(5)]
    cluster.brokers[1].stop()
    assert after.read() == [*range(5)]
