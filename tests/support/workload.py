"""Random changes to the tables of a database that Debezium follows."""

import itertools
from dataclasses import dataclass

from support.source_types import Kind

KEYS_IN_USE = 24
# Past this a row grows so long that its short values are stored out of line too.
MOST_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Style:
    """What happens to a table, with the topic's settings under which a sink can know of it."""

    name: str
    topic: dict
    toasted: bool = False
    full_identity: bool = False
    truncated: bool = False
    null_despite_default: bool = False

    @property
    def is_compacted(self):
        return "cleanup.policy" in self.topic and "min.compaction.lag.ms" not in self.topic


_EAGER = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0, "partitions": 1}
COMPACTED = Style("compacted", _EAGER)
# Compaction may remove the only message with a TOASTed value, unless every message has it...
SPREAD = Style("spread", _EAGER | {"partitions": 3}, toasted=True, full_identity=True)
# ...or it spares what is recent.
TOAST = Style("toast", _EAGER | {"min.compaction.lag.ms": 86_400_000}, toasted=True)
# A truncate has no key, so a compacted topic refuses it.
TRUNCATED = Style("truncated", {"partitions": 1}, toasted=True, truncated=True)
NULLS = Style("nulls", _EAGER, null_despite_default=True)
# With neither precaution.
LOSSY = Style("lossy", _EAGER, toasted=True)
STYLES = (COMPACTED, SPREAD, TOAST, TRUNCATED, NULLS, LOSSY)


@dataclass
class Column:
    name: str
    kind: Kind
    required: bool = False
    has_default: bool = False

    def __str__(self):
        default = f" DEFAULT {self.kind.default}" if self.has_default else ""
        return f'"{self.name}" {self.kind.sql} {"NOT NULL" if self.required else "NULL"}{default}'


def names(columns, pattern='"{}"', separator=", "):
    return separator.join(pattern.format(column.name) for column in columns)


class Table:
    def __init__(self, workload, style, key_kinds):
        self.workload, self.rng, self.run = workload, workload.rng, workload.origin.run
        self.style = style
        self.number = len(workload.tables)
        self.name = f"{style.name}_{self.number}"
        self.key = [Column(f"k{n}", kind, True) for n, kind in enumerate(key_kinds)]
        self.values = [
            Column(name, next(workload.kinds), self.rng.random() < 0.4)
            for name in ("order", "createdAt", "c2", "c3", "c4", "c5")
        ]
        if style.null_despite_default:
            self.values += [Column(f"d{n}", k, has_default=True) for n, k in enumerate(workload.defaulted)]
        toasted = itertools.islice(workload.toasted, 2 * style.toasted)
        long = [Column(f"long{n}", kind, n == 0) for n, kind in enumerate(toasted)]
        self.values += long
        columns = ", ".join(map(str, self.columns))
        self.run(f"CREATE TABLE {self.name} ({columns}, PRIMARY KEY ({names(self.key)}))")
        for column in long:
            self.run(f"ALTER TABLE {self.name} ALTER {column.name} SET STORAGE EXTERNAL")
        if style.full_identity and long:
            self.run(f"ALTER TABLE {self.name} REPLICA IDENTITY FULL")
        # Keys are used again after their rows have gone.
        self.live, self.free = [], []
        self._where = "WHERE " + names(self.key, '"{}" = %s', " AND ")
        for _ in range(6):
            self.insert()

    @property
    def columns(self):
        return self.key + self.values

    def _make(self, column):
        # A converter may send a column's default in place of NULL.
        nullable = not column.required and (not column.has_default or self.style.null_despite_default)
        return None if nullable and self.rng.random() < 0.2 else column.kind.make(self.rng)

    def _claim_key(self):
        while not self.free or (len(self.live + self.free) < KEYS_IN_USE and self.rng.random() < 0.5):
            if (key := tuple(map(self._make, self.key))) not in self.live + self.free:
                self.free.append(key)
        self.live.append(self.free.pop(self.rng.randrange(len(self.free))))
        return self.live[-1]

    def _release_key(self):
        self.free.append(self.live.pop(self.rng.randrange(len(self.live))))
        return self.free[-1]

    def _set(self, columns, values, key):
        assignments = names(columns, '"{}" = %s')
        assert self.run(f"UPDATE {self.name} SET {assignments} {self._where}", *values, *key).rowcount == 1

    def insert(self):
        values = (*self._claim_key(), *map(self._make, self.values))
        self.run(f"INSERT INTO {self.name} VALUES ({names(self.columns, '%s')})", *values)

    def update(self):
        columns = self.rng.sample(self.values, 2)
        self._set(columns, map(self._make, columns), self.rng.choice(self.live))

    def change_key(self):
        old = self._release_key()
        while (new := self._claim_key()) == old:
            self.live.pop()
        self._set(self.key, new, old)

    def delete(self):
        assert self.run(f"DELETE FROM {self.name} {self._where}", *self._release_key()).rowcount == 1

    def truncate(self):
        self.run(f"TRUNCATE {self.name}")
        self.live, self.free = [], self.free + self.live

    def _add(self, *definition):
        if len(self.values) < MOST_COLUMNS:
            self.values.append(Column(f"added{len(self.values)}", *definition))
            self.run(f"ALTER TABLE {self.name} ADD COLUMN {self.values[-1]}")

    def add_column(self):
        self._add(next(self.workload.kinds))

    def add_column_with_default(self):
        self._add(self.rng.choice(self.workload.defaulted), self.rng.random() < 0.5, True)

    def widen(self):
        # A key's bytes change with its type, and so would its partition.
        for column in self.columns if self.style.topic["partitions"] == 1 else self.values:
            if column.kind.wider and not column.has_default:
                column.kind = column.kind.wider
                self.run(f"ALTER TABLE {self.name} {self.workload.origin.retype(column)}")

    def plan(self, turn):
        """In three turns a table has each kind of DDL."""
        ddl = (self.add_column, self.add_column_with_default, self.widen)[(self.number + turn) % 3]
        changes = [self.insert] * 4 + [self.update] * 6 + [self.change_key] * 4 + [self.delete] * 4
        return [*changes, ddl, *[self.truncate] * self.style.truncated]

    def read(self, run, schema=""):
        """All rows, in the key's order, each a dict."""
        cursor = run(f"SELECT * FROM {schema}{self.name}")
        plain = {column.name: column.kind.plain for column in self.columns}
        found = [description[0] for description in cursor.description]
        rows = [
            {n: plain[n](v) if v is not None and n in plain else v for n, v in zip(found, row, strict=True)}
            for row in cursor.fetchall()
        ]
        return sorted(rows, key=self.key_of)

    def key_of(self, row):
        return tuple(row[column.name] for column in self.key)


class Workload:
    def __init__(self, origin, rng):
        self.origin = origin
        self.rng = rng
        self.tables = []
        # In turn, so that a few tables have them all.
        self.kinds = itertools.cycle(rng.sample(origin.kinds, len(origin.kinds)))
        self.toasted = itertools.cycle(origin.toasted)
        self.defaulted = [kind for kind in origin.kinds if kind.default]
        self._turns = itertools.count()

    def create(self, style, *key_kinds):
        self.tables.append(Table(self, style, key_kinds))

    def change(self):
        """Some twenty changes to each table, mixed, in transactions of any length."""
        turn = next(self._turns)
        changes = [change for table in self.tables for change in table.plan(turn)]
        self.rng.shuffle(changes)
        self.origin.run("BEGIN")
        for change in changes:
            if not change.__self__.live:
                change.__self__.insert()
            change()
            if self.rng.random() < 0.2:
                self.origin.run("COMMIT")
                self.origin.run("BEGIN")
        self.origin.run("COMMIT")

    def touch(self):
        """DDL sends no event, so it shows only with the next one."""
        for table in self.tables:
            table.insert()
