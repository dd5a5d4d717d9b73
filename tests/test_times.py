"""Dates, times and durations as other languages spell them, and the time_format option."""

import datetime as dt
import json
import random

import pytest

from sandboxlib.java import run_java

JAVA = """
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.*;

class Spellings {
    public static void main(String[] arguments) {
        var random = new Random(1);
        String[] zones = {"Europe/Moscow", "Asia/Kolkata", "America/St_Johns", "UTC",
            "GMT+03:00", "UTC-08:00"};
        for (int i = 0; i < 120; i++) {
            var instant = Instant.ofEpochSecond(random.nextInt(2000000000) / 60 * 60);
            var time = instant.atZone(ZoneId.of(zones[i % zones.length]));
            var exact = time.plusNanos(random.nextInt(60000000) * 1000L);
            TimeZone.setDefault(TimeZone.getTimeZone(i % 2 == 0 ? "GMT+05:45" : "GMT-03:00"));
            for (Object text : List.of(time, Date.from(instant),
                    DateTimeFormatter.RFC_1123_DATE_TIME.format(time),
                    DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss O", Locale.US).format(time)))
                System.out.println("timestamptz|" + text + "|" + instant.toEpochMilli() * 1000);
            long since = ChronoUnit.MICROS.between(Instant.EPOCH, exact);
            System.out.println("timestamptz|" + exact + "|" + since);
            long micros = random.nextLong() >> 24 + random.nextInt(30);
            System.out.println("interval|" + Duration.of(micros, ChronoUnit.MICROS) + "|" + micros);
            System.out.println("interval|-" + Duration.of(micros, ChronoUnit.MICROS) + "|" + -micros);
        }
    }
}
"""
MICROS = "round(extract(epoch FROM v) * 1e6)::bigint"


def in_v(*values):
    return [{"v": value} for value in values]


def test_what_java_writes(read, db, tmp_path):
    (tmp_path / "Spellings.java").write_text(JAVA)
    lines = [line.split("|") for line in run_java(tmp_path / "Spellings.java").splitlines()]
    db.run("SET timezone = 'America/New_York'")
    for kind in "timestamptz", "interval":
        texts, expected = zip(*(line[1:] for line in lines if line[0] == kind), strict=True)
        found = read.verdicts(f"v {kind}", in_v(*texts), MICROS)
        assert [row for row in zip(texts, expected, found, strict=True) if row[1] != row[2]] == []


@pytest.mark.parametrize("style", ["postgres", "sql_standard"])
def test_durations_of_python_dotnet_and_go(read, db, style):
    rng = random.Random(1)
    cases = []
    for _ in range(150):
        micros = rng.randrange(-(10**12), 10**12) // 10 ** rng.choice([0, 3, 6])
        sign, span = "-" * (micros < 0), dt.timedelta(microseconds=abs(micros))
        hours, minutes, seconds = span.seconds // 3600, span.seconds // 60 % 60, span.seconds % 60
        clock = f"{hours:02}:{minutes:02}:{seconds:02}"
        texts = [
            str(dt.timedelta(microseconds=micros)),
            f"{sign}{f'{span.days}.' if span.days else ''}{clock}.{span.microseconds:06}0",
            f"{sign}{span.days}:{clock},{span.microseconds:06}0",
            f"{sign}{span.days * 24 + hours}h{minutes}m{seconds}.{span.microseconds:06}s",
        ]
        cases += [(text, str(micros)) for text in texts]
    db.run(f"SET intervalstyle = {style}")
    found = read.verdicts("v interval", in_v(*(text for text, _ in cases)), MICROS)
    assert [(case, each) for case, each in zip(cases, found, strict=True) if case[1] != each] == []


READ = {
    "timestamptz": {
        "2024-03-04 22:30:00+00": [
            "2024-03-05 01:30 UTC+3",
            "2024-03-05T01:30:00GMT+03:00",
            "2024-03-04 17:00:00 utc -5:30",
            "Tue Mar 05 2024 01:30:00 GMT+0300 (Москва, стандартное время)",
            "2024-03-05 01:30:00 +0300 MSK m=+0.000012",
            "2024-03-05 01:30:00 +0300 +03",
            "2024-03-04 22:30:00 +0000 UTC",
            "2024-03-04T22:30Z[UTC]",
            "2024-03-04 07:30 PM-03",
            "/Date(1709591400000)/",
            "/Date(1709591400000+0300)/",
            [2024, 3, 4, 22, 30],
        ],
        "2024-03-05 10:30:15.123+00": ["2024-03-05 10:30:15,123", [2024, 3, 5, 10, 30, 15, 123000000]],
        "1969-12-31 23:59:59.999+00": ["/Date(-1)/"],
    },
    "timestamp": {
        "2024-03-05 01:30:00": ["2024-03-05T01:30+03:00[Europe/Moscow]", "2024-03-05 01:30 IST"],
        "2025-01-01 00:00:00": [[2025, 1, 1], [2024, 12, 31, 23, 59, 59, 999999999]],
    },
    "date": {"2024-03-05": [[2024, 3, 5], "/Date(1709586000000+0300)/"], "0001-01-01 BC": [[0, 1, 1]]},
    "time": {"10:30:00": [[10, 30]], "10:30:15.5": [[10, 30, 15, 500000000], "10:30:15,5"]},
    "timetz": {"10:30:00+03": ["10:30 GMT+03:00", "10:30:00 UTC+3", [10, 30, "+03:00"]]},
    "interval": {"1 day 02:03:04": ["1.02:03:04"], "-00:00:00.000002": ["-2µs"], "-00:01:30": ["-1m30s"]},
}
REFUSED = {
    "timestamptz": {
        "time_format": [
            "2024-03-05 01:30 MSK+3",
            "2024-03-05 01:30 Europe/Moscow+03:00",
            "2024-03-05 10:30.5",
        ],
        "Set TimeZone": ["Tue Mar 05 01:30:00 IST 2024", "2024-03-05 01:30 CST"],
        "'ms' or 'ns'": [[2024, 3, 5, 10, 30, 15, 123]],
        "use jsonb": [[2024, 2, 30], [2024, 3], [2024, 3, 5, 10], [2024, 3, 5, 24, 0], [], {"y": 2024}],
    },
    "date": {
        "time_format": ["05.03.2024", "5.3.24", "25.03.2024", "10:30 05.03.2024", "Tue, 05. 03. 2024 10:30"]
    },
    "time": {"": ["1.02:03:04", [2024, 3, 5, 10, 30], [10]]},
    "timetz": {"time_format": ["10:30 CET+1"]},
    "interval": {
        "as text": ["1,5 hours", "~5 min", "1.5:00:00:00", "01:02:03:04", "1h30", "1y2m", "2m3d", "1M"],
        "IntervalStyle": ["-1 02:03:04", "-1h 30m"],
        "use jsonb": [{"days": 1, "hours": 2}, [1, 2]],
    },
}


def pairs(groups):
    return [(key, value) for key, values in groups.items() for value in values]


@pytest.mark.parametrize("kind", READ)
def test_spellings_are_read_rightly_or_refused(read, kind):
    expected, values = zip(*pairs(READ[kind]), strict=True)
    assert read.verdicts(f"v {kind}", in_v(*values)) == list(expected)
    cases = pairs(REFUSED.get(kind, {"": [[1]]}))
    verdicts = read.verdicts(f"v {kind}", in_v(*(value for _, value in cases)))
    for (words, value), verdict in zip(cases, verdicts, strict=True):
        assert "unconvertible" in verdict and words in verdict, value


SQL_SPELLINGS = {
    "timestamptz": """January 8, 1999 4:05 PM PST|05-Mar-2024|Mar-05-2024 10:30|05MAR2024
        |01/02/2026|03.25.2024
        |05.05.2024|2024.03.05|2024-065|J2451187|05/Mar/2024:10:30:00 +0300|20240305T103000Z|2024-03-05+03:00
        |2024-03-05 10:30 Etc/GMT+3|2024-03-05 10:30 EST5EDT|2024-03-05 10:30 America/Port-au-Prince|epoch
        |0044-03-15 10:30:00+00 BC|2024-03-05 10:30 +03 DST|Tue Mar 05 01:30:00 MSK 2024|10:30 5 Mar 2024
        |Tue Mar 05 01:30:00 +0300 2024|Mar 5 10:30:00,2024|-infinity|2024-03-05T01:30[Europe/Moscow]""",
    "timetz": "04:05:06.789-8|040506-08|04:05 PM|allballs|2003-04-12 04:05:06 America/New_York|10:30.5",
    "interval": """1-2|-1-2|3 4:05:06|-1 years -2 mons +3 days -04:05:06|@ 1 day, 2 hours ago|P1Y2M3DT4H5M6.5S
        |P0001-02-03T04:05:06|-838:59:59|1:30|1:30.5|1.5 days|1.5|5d|1y2mon|.5h|1H5M
        |-1.5s|-1 days +23:59:59|-1 +2:03""",
}


@pytest.mark.parametrize("kind", SQL_SPELLINGS)
def test_sql_spellings_mean_what_they_do_in_sql(read, db, kind):
    texts = [text.strip() for text in SQL_SPELLINGS[kind].split("|")]
    expected = [db.value(f"SELECT %s::{kind}::text", text) for text in texts]
    assert read.verdicts(f"v {kind}", in_v(*texts)) == expected


@pytest.mark.parametrize("style", ["postgres", "postgres_verbose", "iso_8601", "sql_standard"])
def test_intervals_as_the_server_prints_them(read, db, style):
    db.run(f"SET intervalstyle = {style}")
    texts = db.column(
        """SELECT (m * interval '7 months' + d * interval '3 days' + s * interval '4:05:06.5')::text
        FROM generate_series(-2, 2) m, generate_series(-1, 1) d, generate_series(-1, 1) s"""
    )
    assert read.verdicts("v interval", in_v(*texts)) == texts


def test_the_sessions_settings_settle_doubts(read, db):
    for setting, kind, text, expected in [
        ("datestyle = 'ISO, DMY'", "date", "05.03.2024", "2024-03-05"),
        ("datestyle = 'ISO, YMD'", "date", "05.03.24", "2005-03-24"),
        (
            "timezone = 'Asia/Kolkata'",
            "timestamptz",
            "Tue Mar 05 01:30:00 IST 2024",
            "2024-03-05 01:30:00+05:30",
        ),
        ("timezone = 'Asia/Shanghai'", "timestamptz", "2024-03-05 01:30 CST", "2024-03-05 01:30:00+08"),
        ("timezone = 'America/Chicago'", "timestamptz", "2024-03-05 01:30 CST", "2024-03-05 01:30:00-06"),
        ("timezone = 'America/Chicago'", "timestamptz", [2024, 3, 5, 1, 30], "2024-03-05 01:30:00-06"),
        ("intervalstyle = sql_standard", "interval", "-1 02:03:04", "-1 2:03:04"),
    ]:
        db.run(f"SET {setting}")
        assert read.column(f"v {kind}", in_v(text)) == [expected]
    for unit, fraction in ("ms", ".123"), ("ns", ""):
        column = f"v time OPTIONS (epoch '{unit}')"
        assert read.column(column, in_v([10, 30, 15, 123])) == [f"10:30:15{fraction}"]


def test_spellings_inside_other_types(read, db):
    db.run("CREATE DOMAIN moment AS timestamptz; CREATE TYPE stay AS (since moment, span interval)")
    zoned, utc = "2024-03-05 01:30 GMT+3", "2024-03-04 22:30:00+00"
    values = in_v([zoned], [[2024, 3, 4, 22, 30]], f'{{"{zoned}"}}')
    assert read.column("v timestamptz[]", values) == [f'{{"{utc}"}}'] * 3
    values = in_v([{"since": zoned, "span": "-1h30m"}], f'{{"({zoned},-1h30m)"}}')
    assert read.column("v stay[]", values, "v[1]") == [f'("{utc}",-01:30:00)'] * 2
    assert "time_format" in read.error("v date[]", in_v("{05.03.2024}")).hint
    assert read.column("v date[] OPTIONS (time_format 'DD.MM.YYYY')", None) == ["{2024-03-05}"]
    assert read.column("v date[]", in_v([[20240305, 20240306, 20240307]]), "v[1][3]") == ["2024-03-07"]
    assert read.column("v timestamp", ['"[2024,3,5,10,30]"'], format="csv") == ["2024-03-05 10:30:00"]


PATTERNS = {
    "DD.MM.YYYY HH24:MI:SS.US": "%d.%m.%Y %H:%M:%S.%f",
    "YYYYMMDDHH24MISS": "%Y%m%d%H%M%S",
    "Dy, DD Mon YY HH12:MI AM": "%a, %d %b %y %I:%M %p",
    'FMDay FMMonth FMDD YYYY "at" FMHH24"ч"': "%A %B %-d %Y at %-Hч",
    'YYYY-DDD"T"HH24:MI': "%Y-%jT%H:%M",
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_time_format_agrees_with_python_and_to_char(read, db, kafka, pattern):
    rng = random.Random(pattern)
    python = PATTERNS[pattern]
    moments = [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=rng.uniform(0, 3e9)) for _ in range(100)]
    texts = [moment.strftime(python) for moment in moments]
    moments = [dt.datetime.strptime(text, python.replace("%-", "%")) for text in texts]
    column = f"v timestamp OPTIONS (time_format '{pattern}')"
    table = read.load(column, in_v(*texts))
    assert db.rows(f"SELECT v, to_char(v, %s) FROM {table}", pattern) == list(
        zip(moments, texts, strict=True)
    )
    db.run(f"INSERT INTO {read.load(column, [])} TABLE {table}")
    assert sorted(json.loads(message.value())["v"] for message in kafka.consume(read.topic)) == sorted(texts)


def test_time_format_is_strict(read):
    bad = [
        "31.02.2024",
        "29.02.1900",
        "05.03.24",
        "05.03.2024 junk",
        "05/03/2024",
        "05.13.2024",
        "2024-03-05",
    ]
    bad += ["00.03.2024", "05.03.0000", " 05.03.2024", "05.03.", "-5.03.2024", "", 20240305, True]
    verdicts = read.verdicts("v date OPTIONS (time_format 'DD.MM.YYYY')", in_v("5.3.2024", *bad))
    assert verdicts[0] == "2024-03-05" and all("in the format" in each for each in verdicts[1:])
    assert read.column("v date OPTIONS (time_format 'DDMMYYYY')", in_v(25032024)) == ["2024-03-25"]


def test_time_format_and_zones(read, db):
    db.run("SET timezone = 'America/New_York'")
    for kind, pattern, text, expected in [
        ("timestamptz", "DD.MM.YYYY HH24:MI", "05.03.2024 10:30", "2024-03-05 10:30:00-05"),
        ("timestamptz", "DD.MM.YYYY HH24:MI TZH:TZM", "05.03.2024 10:30 -00:30", "2024-03-05 06:00:00-05"),
        ("timestamptz", "YYYYMMDD HH24MIOF", "20240305 1000+05:30", "2024-03-04 23:30:00-05"),
        ("timetz", "HH12.MI am TZHTZM", "12.30 am +0545", "00:30:00+05:45"),
        ("time", "HH24MISSMS", "103015123", "10:30:15.123"),
    ]:
        table = read.load(f"v {kind} OPTIONS (time_format '{pattern}')", in_v(text))
        db.run(f"INSERT INTO {table} VALUES (%s)", expected)
        assert read.select("*") == [(expected,)] * 2


@pytest.mark.parametrize(
    ("kind", "pattern", "value"),
    [
        ("timestamp", "DD.MM.YYYY HH24:MI:SS", "2024-03-05 10:30:00.5"),
        ("timestamptz", "DD.MM.YYYY HH24:MI", "2026-11-01 01:30-04"),
        ("date", "DD.MM.YY", "1969-12-31"),
        ("date", "DD.MM.YYYY", "12024-03-05"),
        ("date", "DD.MM.YYYY", "0044-03-15 BC"),
        ("date", "DD.MM.YYYY", "infinity"),
        ("time", "HH24:MI", "24:00"),
        ("timetz", "HH24:MI TZH", "10:30+05:30"),
    ],
)
def test_a_time_that_the_pattern_cannot_hold_is_not_written(read, db, kind, pattern, value):
    db.run("SET timezone = 'America/New_York'")
    table = read.load(f"v {kind} OPTIONS (time_format '{pattern}')", [])
    assert "would not read back equal" in db.error(f"INSERT INTO {table} VALUES ('{value}')").message


def test_a_pattern_is_checked_when_it_is_set(db, server):
    column = "v date OPTIONS (time_format 'yyyy-MM-dd HH:mm')"
    error = db.error(f"CREATE FOREIGN TABLE f ({column}) SERVER {server} OPTIONS (topic 't')")
    assert "the minute is MI" in error.detail and "HH24" in error.hint


def test_a_sink_of_topics_reads_by_the_same_rules(db, kafka, server, sink):
    db.run("SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'")
    messages = [
        '{"n": 1.0, "at": "2024-03-05 01:30 GMT+03:00"}',
        '{"n": 2, "at": "05.03.2024"}',
        '{"n": 2.5}',
    ]
    topic = kafka.topic(1, messages)
    connector = sink(None, "n int, at timestamptz", server=server, topics=topic, errors_tolerance="all")
    connector.drain()
    assert db.rows("SELECT n, at::text FROM t") == [(1, "2024-03-04 22:30:00+00")]
    assert len(connector.dead_letters()) == 2
