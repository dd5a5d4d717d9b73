"""Random Avro schemas, with values for them."""

import datetime as dt
import random
import uuid
from decimal import Decimal

from support.schemas import logical, record

UTC = dt.UTC


def same(value):
    return value


def from_hex(text):
    return bytes.fromhex(text.removeprefix("\\x"))


class RandomTypes:
    """A type is its schema, a maker of values, and what turns our JSON back into such a value."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"n{number}" for number in range(10**6))

    def text(self):
        return "".join(self.random.choices('ab"\\\n é€😀', k=self.random.choice([0, 3, 200])))

    def integer(self, bits):
        width = self.random.randrange(bits)
        return self.random.choice([-(2 ** (bits - 1)), self.random.randrange(-(2**width), 2**width)])

    def moment(self, step, zone):
        micros = self.random.randrange(-(10**15), 10**16) // step * step
        return dt.datetime(1970, 1, 1, tzinfo=zone) + dt.timedelta(microseconds=micros)

    def decimal(self, base):
        scale = self.random.randrange(10)
        schema = base | {"logicalType": "decimal", "precision": 20, "scale": scale}
        return schema, lambda: Decimal(self.integer(64)).scaleb(-scale), Decimal

    def scalar(self):
        r, name, moment = self.random, next(self.names), dt.datetime.fromisoformat
        return r.choice(
            [
                ("boolean", lambda: r.random() < 0.5, same),
                ("int", lambda: self.integer(32), same),
                ("long", lambda: self.integer(64), same),
                ("float", lambda: r.randrange(-999, 999) / 8, float),
                ("double", lambda: r.uniform(-1, 1) * 10.0 ** r.randrange(-30, 30), float),
                ("string", self.text, same),
                ("bytes", lambda: r.randbytes(r.randrange(5)), from_hex),
                ({"type": "fixed", "name": name, "size": 3}, lambda: r.randbytes(3), from_hex),
                ({"type": "enum", "name": name, "symbols": list("ABC")}, lambda: r.choice("ABC"), same),
                self.decimal({"type": "bytes"}),
                self.decimal({"type": "fixed", "name": name, "size": 10}),
                (logical("string", "uuid"), lambda: uuid.UUID(int=r.getrandbits(128)), uuid.UUID),
                (logical("int", "date"), lambda: self.moment(1, None).date(), dt.date.fromisoformat),
                (
                    logical("int", "time-millis"),
                    lambda: self.moment(1000, None).time(),
                    dt.time.fromisoformat,
                ),
                (logical("long", "time-micros"), lambda: self.moment(1, None).time(), dt.time.fromisoformat),
                (logical("long", "timestamp-millis"), lambda: self.moment(1000, UTC), moment),
                (logical("long", "timestamp-micros"), lambda: self.moment(1, UTC), moment),
                (logical("long", "local-timestamp-micros"), lambda: self.moment(1, None), moment),
            ]
        )

    def record(self, depth):
        fields = {
            next(self.names): self.nullable(depth + 1) for _ in range(self.random.randint(3 - depth, 8))
        }
        return (
            record(next(self.names), **{name: field[0] for name, field in fields.items()}),
            lambda: {name: field[1]() for name, field in fields.items()},
            lambda doc: {name: fields[name][2](value) for name, value in doc.items()},
        )

    def plain(self, depth):
        kind = self.random.randrange(7) if depth < 3 else 6
        if kind > 2:
            return self.scalar()
        if kind == 2:
            return self.record(depth)
        schema, make, parse = self.nullable(depth + 1)
        if kind == 1:
            return (
                {"type": "array", "items": schema},
                lambda: [make() for _ in range(self.random.randrange(4))],
                lambda doc: [parse(item) for item in doc],
            )
        return (
            {"type": "map", "values": schema},
            lambda: {self.text(): make() for _ in range(self.random.randrange(4))},
            lambda doc: {key: parse(item) for key, item in doc.items()},
        )

    def nullable(self, depth):
        r = self.random
        if r.random() < 0.1:
            return (
                r.sample(["null", "long", "string", "boolean"], 4),
                lambda: r.choice([None, 7, "7", True]),
                same,
            )
        schema, make, parse = self.plain(depth)
        if r.random() < 0.6:
            return schema, make, parse
        return (
            r.sample(["null", schema], 2),
            lambda: None if r.random() < 0.3 else make(),
            lambda doc: None if doc is None else parse(doc),
        )
