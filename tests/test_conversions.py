"""Seeded properties: our conversions and our JSON scanner agree with the server's."""

import json
import random
import re
import struct
import uuid

import pytest

from support.client import Message

COUNT = 1200


def digits(rng, most):
    return "".join(rng.choices(rng.choice(["0123456789", "09", "0001"]), k=rng.randint(1, most)))


def mutate(rng, text, alphabet):
    at = rng.randint(0, len(text))
    return text[:at] + rng.choice([*alphabet, ""]) + text[at + rng.randint(0, 1) :]


def integer(rng):
    edge = rng.choice([-1, 1]) * 2 ** rng.choice([15, 31, 63, 64]) + rng.randint(-2, 2)
    return rng.choice([str(edge), rng.choice(["", "-"]) + digits(rng, rng.choice([4, 10, 21]))])


def decimal(rng):
    most = rng.choice([2, 5, 9, 40])
    text = rng.choice(["", "-"]) + digits(rng, most) + rng.choice(["", "." + digits(rng, most)])
    return text + rng.choice(["", "", "", f"e{rng.randint(-45, 45)}"])


def real(rng):
    (bits,) = struct.unpack("I", struct.pack("f", rng.uniform(0, 10 ** rng.randint(-5, 9))))
    midpoint = sum(struct.unpack("2f", struct.pack("2I", bits, bits + 1))) / 2
    special = rng.choice(["NaN", "-Infinity", "1e400", "1e-400", "3.4028236e38", "-0", "4e-324"])
    return rng.choice([decimal(rng), repr(rng.random()), repr(midpoint), f"{midpoint:.18e}", special])


def moment(rng):
    year = rng.choice([rng.randint(0, 9999), rng.randint(1890, 2040), 1900, 2000])
    day = f"{year:04}-{rng.choice([2, rng.randint(1, 12)]):02}-{rng.choice([29, rng.randint(1, 31)]):02}"
    day = rng.choice([day, day, day, "2026-03-08", "2026-11-01"])  # on which New York's clocks change
    clock = f"{rng.choice([1, 2, 23, rng.randint(0, 24)]):02}:{rng.randint(0, 59):02}:{rng.randint(50, 60)}"
    fraction = rng.choice(["", "." + digits(rng, 10), f".{rng.randint(0, 999999):06}5", ".9999996"])
    hours, minutes = f"{rng.choice('+-')}{rng.randint(0, 16):02}", f"{rng.choice([0, 30, 59, 60]):02}"
    zone = rng.choice(["", "", "Z", hours, hours + minutes, f"{hours}:{minutes}", " UTC"])
    return day + rng.choice(["", *[rng.choice("T ") + clock + fraction + zone] * 5])


def word(rng):
    return "".join(rng.choices('ab Ж€😀"\\\n', k=rng.randint(0, 6)))


FAMILIES = {
    "integers": (integer, ["int2", "int4", "int8"]),
    "numerics": (decimal, ["numeric", "numeric(5,2)", "numeric(4,4)", "numeric(9)", "numeric(90,70)"]),
    "floats": (real, ["float4", "float8"]),
    "times": (moment, ["date", "timestamp", "timestamptz", "timestamp(0)", "timestamptz(3)"]),
    "booleans": (lambda rng: rng.choice(["t", "f", "true", "false", "TRUE", "on", "0"]), ["bool"]),
    "strings": (word, ["text", "varchar", "varchar(3)"]),
    "uuids": (lambda rng: rng.choice([str, str.upper])(str(uuid.UUID(int=rng.getrandbits(128)))), ["uuid"]),
}


# Where we depart from the input functions on purpose; test_values.py and test_times.py have those.
DEPARTURES = {"integers": r"[.e]", "times": r"(?<!\d)(?<!\d:)\d+:\d*\.|(?<![A-Z])(UTC|[A-Zex]{2,}|Z).?[-+\d]"}


def create_judge(db, table):
    """judge(text, v, error) is NULL if the input function gives the same bytes, or the same error."""
    ((kind, function, nargs, typmod),) = db.rows(
        """SELECT atttypid::regtype::text, typinput::text, pronargs, atttypmod
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_proc p ON p.oid = typinput
        WHERE attrelid = %s::regclass AND attname = 'v'""",
        table,
    )
    call = f"{function}(textout(input){f', 0, {typmod}' if nargs == 3 else ''})"
    db.run(f"""CREATE OR REPLACE FUNCTION judge(input text, v {kind}, error text) RETURNS text AS $$
        BEGIN
            RETURN CASE WHEN NOT record_image_eq(ROW(v), ROW({call})) THEN {call}::text END;
        EXCEPTION WHEN OTHERS THEN
            RETURN CASE WHEN strpos(coalesce(error, ''), SQLERRM) = 0 THEN SQLERRM END;
        END $$ LANGUAGE plpgsql STABLE""")


def check_against_input_function(read, db, kind, source, **options):
    table = read.load(f"v {kind}, __error text, __key text", None, error_action="keep", **options)
    create_judge(db, table)
    rows = db.rows(f"SELECT judge({source}, v, __error), __key, v::text, __error FROM {table}")
    assert [row for row in rows if row[0] is not None] == [], kind
    assert len(rows) == COUNT
    assert sum(error is None for *_, error in rows) > COUNT / 20


@pytest.mark.parametrize("family", FAMILIES)
def test_direct_conversions_equal_the_input_functions(read, db, family):
    rng = random.Random(family)
    generate, kinds = FAMILIES[family]
    messages = []
    while len(messages) < COUNT:
        text = generate(rng)
        text = mutate(rng, text, " +-.:_0eTx") if rng.random() < 0.25 else text
        if family in DEPARTURES and re.search(DEPARTURES[family], text):
            continue
        is_number = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", text) and rng.random() < 0.7
        messages.append(Message(f'{{"v":{text if is_number else json.dumps(text)}}}', text))
    read.load("v text", messages)

    db.run("SET timezone = 'America/New_York'; SET datestyle = 'ISO, DMY'")
    for kind in kinds:
        check_against_input_function(read, db, kind, "__key")


def document(rng, depth=0):
    """JSON text, with repeated keys and loose spacing."""
    size = rng.choice([0, 1, 2, 3, 3, 40 if depth == 1 else 4])
    space = rng.choice(["", "", " ", "\n"])
    choice = rng.randrange(5 if depth < 3 else 3)
    if choice == 3:
        return f"[{space}" + f"{space},".join(document(rng, depth + 1) for _ in range(size)) + "]"
    if choice == 4:
        keys = (json.dumps(word(rng)[:3], ensure_ascii=rng.random() < 0.5) for _ in range(size))
        return "{" + f",{space}".join(f"{key}{space}:{document(rng, depth + 1)}" for key in keys) + "}"
    number = re.sub(r"^(-?)0+(?=\d)", r"\1", decimal(rng))
    string = json.dumps(word(rng) * rng.choice([1, 9]), ensure_ascii=rng.random() < 0.5)
    return [number, string, rng.choice(["true", "false", "null"])][choice]


def test_jsonb_is_built_byte_for_byte_as_the_server_builds_it(read, db):
    rng = random.Random(1)
    texts = [document(rng) for _ in range(COUNT)]
    texts = ["1e999999" if text == "null" else text for text in texts]
    read.load("v text", [Message(f'{{"v":{text}}}', text) for text in texts])
    for kind in ("json", "jsonb"):
        check_against_input_function(read, db, kind, "__key")

    read.load("v text", [Message('"' + text.replace('"', '""') + '"', text) for text in texts])
    check_against_input_function(read, db, "jsonb", "__key", format="csv")


def test_the_scanner_accepts_what_the_servers_parser_accepts(read, db):
    rng = random.Random(2)
    texts = [f'{{"a":{document(rng, 2)},"b":{document(rng, 1)}}}' for _ in range(3 * COUNT)]
    texts = ["{" + mutate(rng, text[1:], '{}[]",:\\u0-+.eE \t\x01/') for text in texts]
    db.run("""CREATE FUNCTION is_json(input text) RETURNS bool LANGUAGE plpgsql STABLE AS $$
        BEGIN RETURN input::json IS NOT NULL; EXCEPTION WHEN data_exception THEN RETURN false; END $$""")
    columns = "a json, __value text, __error text"
    rows = read.rows(columns, texts, "is_json(__value), __error IS NULL, __value", error_action="keep")
    assert [row for row in rows if row[0] != row[1]] == []
    assert len(texts) / 5 < sum(row[0] == "t" for row in rows) < len(texts) * 4 / 5


@pytest.mark.parametrize(
    "options", [{}, {"envelope": "debezium"}, {"format": "csv"}], ids=["json", "debezium", "csv"]
)
def test_no_broken_message_crashes_a_backend(read, db, options):
    rng = random.Random(3)
    row = '{"n":"B88=","a":[[1,2],[3,4]],"p":{"x":1,"t":"2026-10-01 00:00"},"j":{"k":["\\t",1e5]},"d":9}'
    fields = '{"field":"n","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}'
    schema = f'{{"fields":[{fields},{{"field":"d","name":"io.debezium.time.Date"}}]}}'
    if "envelope" in options:
        schema, row = (
            schema.replace("[", '[{"field":"after","fields":[', 1) + "]}",
            f'{{"op":"c","after":{row}}}',
        )
    good = '1.5,"{1,2}","(1,)","{""k"":[1]}",2026-10-01\n' * 2
    good = (good if "format" in options else f'{{"schema":{schema},"payload":{row}}}').encode()

    messages = []
    for _ in range(5 * COUNT):
        message = bytearray(good)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(message))
            filler = rng.choice(
                [rng.randbytes(1), b"9" * 20, b"[" * 1200, good[rng.randrange(len(good)) :][:6]]
            )
            message[at : at + rng.choice([0, 1, 1, 6])] = rng.choice([filler, bytes([rng.choice(good)])])
        messages.append(bytes(message))

    db.run("CREATE TYPE pair AS (x int, t timestamptz)")
    columns = "n numeric, a int[], p pair, j jsonb, d date, __offset bigint, __error text"
    select = "count(DISTINCT __offset), count(__error), sum(length(ROW(n, a, p, j, d)::text))"
    ((seen, bad, _),) = read.rows(columns, messages, select, error_action="keep", **options)
    assert 0 < int(bad) < int(seen) == len(messages)
