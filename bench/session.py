"""A database connection whose statements can be timed."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import sql

from .measure import Sample, expect, parent_of, timed


def literal(value: object) -> str:
    return sql.Literal(str(value)).as_string()


def options(values: Mapping[str, object]) -> str:
    pairs = (f"{sql.Identifier(name).as_string()} {literal(value)}" for name, value in values.items())
    return f"OPTIONS ({', '.join(pairs)})"


class Session:
    """The server must be on this host. Unqualified names are in the schema "bench"."""

    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        self.connection = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
        self.pid = self.connection.info.backend_pid
        self.postmaster = parent_of(self.pid)
        self.run("SET search_path = bench, public; SET timezone = 'UTC'")
        self.run(
            "SELECT set_config(name, '0', false) FROM pg_settings"
            " WHERE name IN ('jit', 'max_parallel_workers_per_gather')"
        )

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(statement.encode())
        return cursor.fetchall() if cursor.description else []

    def value(self, query: str) -> Any:
        return self.run(query)[0][0]

    def start_afresh(self, brokers: str) -> None:
        """Leaves an empty schema, and the foreign server "bench"."""
        self.run(
            "DROP SCHEMA IF EXISTS bench CASCADE; CREATE SCHEMA bench; DROP SERVER IF EXISTS bench CASCADE;"
            f"CREATE SERVER bench FOREIGN DATA WRAPPER kafka_fdw {options({'brokers': brokers})};"
            "CREATE USER MAPPING FOR PUBLIC SERVER bench"
        )

    def foreign_table(self, name: str, columns: str, server: str = "bench", **values: object) -> str:
        self.run(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER {server} {options(values)}")
        return name

    def checksum(self, relation: str, columns: str = "*") -> tuple[int, int]:
        """Of every value's text, in any order of rows."""
        ((count, total),) = self.run(
            f"SELECT count(*), sum(hashtext(r::text)) FROM (SELECT {columns} FROM {relation}) r"
        )
        return count, total

    def reset(self, table: str, known_keys: int) -> None:
        """Leaves only the keys from 1 up, with no values."""
        self.run(f"TRUNCATE {table}; INSERT INTO {table} (id) SELECT generate_series(1, {known_keys})")

    def time(self, statement: str, rows: int) -> Sample:
        """For a statement that must write so many rows."""
        return timed(
            lambda: expect(statement, self.connection.execute(statement.encode()).rowcount, rows),
            rows,
            self.postmaster,
        )

    def time_scan(self, relation: str, rows: int, columns: str = "*") -> Sample:
        """Skipping all rows but the last is the least that the executor can do with them."""
        query = f"SELECT {columns} FROM {relation} OFFSET {rows - 1}"
        return timed(lambda: expect(query, len(self.run(query)), 1), rows, self.postmaster)
