"""A Kafka broker and a database with kafka_fdw installed, on loopback, in a scratch folder."""

import argparse
import shlex
import sys

from .sandbox import SEGMENTS, Sandbox
from .system import SandboxError, say

VARIABLES = """environment:
  PG_CONFIG          the PostgreSQL to use (default: Debian's)
  GPHOME             the Greenplum to use (default: /usr/local/greenplum-db)
  RDKAFKA            the prefix of a librdkafka to use in place of the system's
  KAFKA_FDW_SANDBOX  the scratch folder (default: one for each user and checkout)
  KAFKA_FDW_CACHE    where downloads and builds are kept
"""


def main() -> None:
    parser = argparse.ArgumentParser(
        "sandbox", description=__doc__, epilog=VARIABLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="build the extension, and start the broker and a database")
    up.add_argument("kind", nargs="?", choices=SEGMENTS, default="postgres")
    commands.add_parser("env", help="print the variables that lead to the latest database, for eval")
    commands.add_parser("install", help="rebuild and reinstall the extension in that database")
    topic = commands.add_parser("topic", help="create a topic")
    topic.add_argument("name")
    topic.add_argument("partitions", nargs="?", type=int, default=3)
    commands.add_parser("registry", help="start a schema registry, and print its URL")
    commands.add_parser("down", help="stop the servers and remove the scratch folder")
    arguments = parser.parse_args()

    sandbox = Sandbox()
    if arguments.command == "up":
        sandbox.up(arguments.kind)
        say(f'Kafka and {arguments.kind} are up in {sandbox.folder}. Next: eval "$(scripts/sandbox env)"')
    elif arguments.command == "env":
        for name, value in sandbox.environment().items():
            print(f"export {name}={shlex.quote(value)}")
        # Last, so that it adds kafka-fdw-connect and displaces no program.
        print(f'export PATH="$PATH":{shlex.quote(str(sandbox.database.installation.bin))}')
    elif arguments.command == "install":
        sandbox.install()
    elif arguments.command == "topic":
        sandbox.kafka.create_topic(arguments.name, arguments.partitions)
    elif arguments.command == "registry":
        sandbox.registry.start()
        print(sandbox.registry.url)
    else:
        sandbox.down()


try:
    main()
except SandboxError as error:
    sys.exit(f"sandbox: {error}")
