"""The column types of the databases that Debezium follows, and random values of them."""

import json
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID


@dataclass(frozen=True)
class Kind:
    sql: str
    make: Callable
    # A constant for ADD COLUMN.
    default: str | None = None
    wider: "Kind | None" = None
    # Applied to both sides, where drivers give the same value in different forms.
    plain: Callable = lambda value: value


def integer(bits):
    limit = 1 << bits - 1
    return lambda rng: rng.choice([-limit, limit - 1, 0, *(rng.randrange(-limit, limit) for _ in range(5))])


def decimal(digits, scale):
    return lambda rng: Decimal(rng.randrange(1 - 10**digits, 10**digits)).scaleb(-scale)


def moment(step):
    """Between 1940 and 2060, in steps of so many microseconds."""
    return lambda rng: datetime(1940, 1, 1) + timedelta(microseconds=rng.randrange(0, 38 * 10**14, step))


def array(item, length):
    return lambda rng: [None if rng.random() < 0.1 else item(rng) for _ in range(rng.choice(length))]


def one_of(*values):
    return lambda rng: rng.choice(values)


def text(rng):
    pieces = ["a", "Z", " ", "ü", "Я", "😀", '"', "'", "\\", "\n", ",", "{", "null", "7"]
    return "".join(rng.choices(pieces, k=rng.randrange(5)))


def binary(rng):
    return rng.randbytes(rng.randrange(6))


def uuid(rng):
    return UUID(int=rng.getrandbits(128))


def document(rng):
    return json.dumps(rng.choice([{"a": [rng.randrange(9), None], "b": text(rng)}, [], text(rng), 1.5]))


def zoned(rng):
    return moment(1)(rng).replace(tzinfo=timezone(timedelta(hours=rng.randrange(-5, 6))))


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


NUMERIC = Kind("numeric", lambda rng: decimal(25, rng.randrange(12))(rng))
BIGINT = Kind("bigint", integer(64), "5000000000")
INT = Kind("int", integer(32), "-42", BIGINT)
SMALLINT = Kind("smallint", integer(16), "7", INT)
DECIMAL = Kind("decimal(10,2)", decimal(10, 2), "1.50", Kind("decimal(20,4)", decimal(20, 4)))
DOUBLE = Kind("double precision", lambda rng: rng.uniform(-1, 1) * 10 ** rng.randrange(-200, 200), "0.25")
BOOLEAN = Kind("boolean", one_of(True, False), "true")
TEXT = Kind("text", text)
VARCHAR = Kind("varchar(20)", text, "'new'", Kind("varchar(200)", lambda rng: text(rng) * 9))
DATE = Kind("date", lambda rng: date(1900, 1, 1) + timedelta(rng.randrange(60000)), "'2020-02-29'")

BYTEA = Kind("bytea", binary)
UUIDS = Kind("uuid", uuid, "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'")
TIMESTAMP = Kind("timestamp", moment(1), "'2020-02-29 01:02:03.456789'")
TIMESTAMPTZ = Kind("timestamptz", zoned)
POSTGRES = [
    *(NUMERIC, BIGINT, INT, SMALLINT, DECIMAL, DOUBLE, BOOLEAN, TEXT, VARCHAR, DATE),
    *(BYTEA, UUIDS, TIMESTAMP, TIMESTAMPTZ),
    Kind("real", lambda rng: round(rng.uniform(-99, 99), 2), wider=DOUBLE, plain=single),
    Kind("decimal(6,3)", decimal(6, 3), wider=NUMERIC),
    Kind("char(3)", one_of("a", "abc", "")),
    Kind("timestamp(3)", moment(1000), wider=TIMESTAMP),
    Kind("time", lambda rng: moment(1)(rng).time()),
    Kind("timetz", lambda rng: time(rng.randrange(24), 30, 1, 500, UTC)),
    # Debezium turns months into days, and adds up the seconds in a double, which can lose a microsecond.
    Kind("interval", lambda rng: timedelta(rng.randrange(-400, 400), rng.randrange(10**5) / 8)),
    Kind("json", document),
    Kind("jsonb", document),
    Kind("xml", one_of("<a/>", '<a b="ü">c</a>')),
    Kind("inet", one_of("10.1.2.3/8", "::1"), plain=str),
    Kind("mood", one_of("sad", "fine")),
    Kind("int[]", array(integer(32), range(4))),
    Kind("text[]", array(text, range(4))),
    Kind("uuid[]", array(uuid, range(4))),
    Kind("date[]", array(DATE.make, range(4))),
    Kind("decimal(10,2)[]", array(DECIMAL.make, range(4))),
]
# Long enough to be stored out of line. Debezium has a placeholder for each of these types.
TOASTED = [
    Kind("text", lambda rng: rng.randbytes(1200).hex()),
    Kind("bytea", lambda rng: rng.randbytes(2400)),
    Kind("jsonb", lambda rng: json.dumps({"a": rng.randbytes(1200).hex()})),
    Kind("text[]", lambda rng: [rng.randbytes(1200).hex(), None]),
    Kind("int[]", array(lambda rng: rng.randrange(99), [700])),
    Kind("uuid[]", array(uuid, [180])),
]

VARBINARY = Kind("varbinary(8)", binary)
DATETIME = Kind("datetime(6)", moment(1))
MARIADB = [
    *(BIGINT, INT, SMALLINT, DECIMAL, DOUBLE, BOOLEAN, TEXT, VARCHAR, DATE, VARBINARY, DATETIME),
    Kind("tinyint", integer(8), wider=INT),
    Kind("int unsigned", lambda rng: rng.getrandbits(32)),
    Kind("float", lambda rng: rng.randrange(-800, 800) / 8, wider=DOUBLE),
    replace(BYTEA, sql="blob"),
    Kind("datetime", moment(10**6), wider=DATETIME),
    Kind(
        "timestamp(6)",
        lambda rng: moment(1)(rng).replace(year=2024),
        plain=lambda value: value.replace(tzinfo=value.tzinfo or UTC),
    ),
    Kind(
        "time(6)",
        lambda rng: moment(1)(rng).time(),
        plain=lambda value: (datetime.min + value).time() if isinstance(value, timedelta) else value,
    ),
    Kind("year", lambda rng: rng.randrange(1950, 2100)),
    Kind("enum('sad','fine')", one_of("sad", "fine")),
    Kind("set('a','b')", one_of("", "b", "a,b")),
    # Debezium sends it as text if a snapshot found the column, and as Json if it saw the DDL.
    Kind(
        "json",
        lambda rng: json.dumps({"a": text(rng)}),
        plain=lambda value: json.loads(value) if isinstance(value, str) else value,
    ),
]
