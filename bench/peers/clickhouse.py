"""ClickHouse's Kafka engine, feeding a MergeTree table through a materialized view."""

import os
import shutil
import urllib.error
import urllib.request

from sandboxlib.system import HOST, Daemon, SandboxError, free_port, server_folder

from ..bare import CONSUMER
from ..measure import Sample, Unavailable, expect, timed
from ..rig import Data, Rig
from ..sinks import SHORT_PAUSE, await_count
from ..workloads import EVENT_TOTALS

# Old versions have no finer time than seconds.
COLUMNS = (
    "id Int64, user_id Int32, kind String, created DateTime, amount Decimal(12,2), score Float64,"
    " active UInt8, note String"
)

CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>{host}</listen_host> <http_port>{port}</http_port>
  <path>{folder}/data/</path> <mark_cache_size>268435456</mark_cache_size>
  <users_config>config.xml</users_config>
  <users><default>
    <password/> <networks><ip>{host}</ip></networks> <profile>default</profile> <quota>default</quota>
  </default></users>
  <quotas><default/></quotas>
  <profiles><default>
    <date_time_input_format>best_effort</date_time_input_format>
    <min_insert_block_size_rows>0</min_insert_block_size_rows>
    <min_insert_block_size_bytes>0</min_insert_block_size_bytes>
  </default></profiles>
  <kafka>{kafka}</kafka>
</yandex>
"""


class ClickHouse(Daemon):
    """A private server, whatever the system's own is doing."""

    def __init__(self, rig: Rig, topic: str, data: Data) -> None:
        super().__init__(server_folder(rig.folder / "clickhouse"))
        program = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise Unavailable("clickhouse-server is not installed")
        self._rig, self._topic, self._rows = rig, topic, data.rows
        self._totals = [float(total) for total in rig.db.run(f"SELECT {EVENT_TOTALS} FROM {data.table}")[0]]
        self._port = free_port()
        properties = {name.replace(".", "_"): value for name, value in CONSUMER.items()}
        del properties["enable_auto_offset_store"]
        properties |= {"auto_offset_reset": "earliest", "fetch_max_bytes": "8388608"}
        kafka = "".join(f"<{name}>{value}</{name}>" for name, value in properties.items())
        config = self.folder / "config.xml"
        config.write_text(CONFIG.format(host=HOST, port=self._port, folder=self.folder, kafka=kafka))
        self.spawn([program, f"--config-file={config}"])
        self.wait_ready(self._answers)
        self.name = f"ClickHouse {self._sql('SELECT version()')}"
        if not self._sql("SELECT name FROM system.table_engines WHERE name = 'Kafka'"):
            self.kill()
            raise Unavailable(f"{self.name} was built without its Kafka engine")

    def _sql(self, statement: str) -> str:
        try:
            with urllib.request.urlopen(f"http://{HOST}:{self._port}", statement.encode(), 60) as response:
                return str(response.read().decode().strip())
        except urllib.error.HTTPError as error:
            raise SandboxError(f"ClickHouse refused {statement}: {error.read().decode()}") from error

    def _answers(self) -> bool:
        try:
            return self._sql("SELECT 1") == "1"
        except OSError:
            return False

    def load(self) -> Sample:
        name = self._rig.name(self._topic)
        self._sql(f"CREATE TABLE {name} ({COLUMNS}) ENGINE = MergeTree ORDER BY tuple()")

        def stream() -> None:
            # Blocks that divide the rows leave no last one to wait for more.
            self._sql(
                f"CREATE TABLE {name}_in ({COLUMNS}) ENGINE = Kafka SETTINGS kafka_format = 'JSONEachRow',"
                f" kafka_broker_list = '{self._rig.brokers}', kafka_topic_list = '{self._topic}',"
                f" kafka_group_name = '{name}', kafka_max_block_size = {self._rows // 20}"
            )
            self._sql(f"CREATE MATERIALIZED VIEW {name}_view TO {name} AS SELECT * FROM {name}_in")
            stored = f"SELECT sum(rows) FROM system.parts WHERE active AND table = '{name}'"
            await_count(lambda: int(self._sql(stored)), self._rows, SHORT_PAUSE)

        sample = timed(stream, self._rows, self.pid)
        totals = self._sql(f"SELECT {EVENT_TOTALS} FROM {name}")
        expect(self.name, [float(total) for total in totals.split()], self._totals)
        # Dropping the Kafka table would take seconds, and without its view it is idle.
        self._sql(f"DROP TABLE {name}_view")
        self._sql(f"DROP TABLE {name}")
        return sample
