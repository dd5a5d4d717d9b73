"""Random queries over a table f of messages. Each gives some of its rows, in its columns, once each.

A query drops rows either by choice, for what they hold, or for their place in the log. Its relaxed
form drops only the former, and so says which messages a position may not pass unless they are given.
"""

import re
from dataclasses import dataclass, replace

COLUMNS = "id int, k int, __partition int, __offset bigint, __timestamp bigint"
NAMES = "id, k, __partition, __offset, __timestamp"

# What the queries look up. Messages have offsets 2 to 7, and times from 6,000 to 23,000.
TABLES = """
    CREATE TABLE dim AS SELECT generate_series(0, 3) AS d;
    CREATE TABLE caps AS SELECT 5::bigint AS hi;
    CREATE TABLE mine AS SELECT generate_series(0, 1) AS p;
    CREATE TABLE seen AS SELECT n % 3 AS p, n / 3::bigint AS o FROM generate_series(0, 23, 2) n;
    CREATE TABLE marks AS SELECT p, p + 2::bigint AS o FROM generate_series(0, 2) p;
    CREATE TABLE state AS SELECT d, d + 1::bigint AS o FROM generate_series(0, 4) d;
    CREATE TABLE periods AS SELECT n * 10000::bigint AS since FROM generate_series(0, 1) n;
    CREATE INDEX ON seen (p, o); CREATE INDEX ON caps (hi); CREATE INDEX ON state (d);
    CREATE FUNCTION is_early(bigint) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 < 5; END'
"""

# In these, <r> is the query so far, <s> is another, <n> is an offset and <*> is NAMES.
CHOICES = [
    "SELECT * FROM <r> r WHERE k <> <n> % 5",
    "SELECT * FROM <r> r WHERE id % 4 > 0 OR k = 1",
    "SELECT * FROM <r> r WHERE k IN (SELECT d FROM dim)",
    "SELECT * FROM <r> r WHERE k NOT IN (SELECT d FROM dim WHERE d > 2)",
    "SELECT * FROM <r> r WHERE k <= (SELECT d FROM dim ORDER BY d DESC LIMIT 1)",
    "SELECT * FROM <r> r WHERE EXISTS (SELECT FROM dim WHERE d = k) OR id > 20",
    "SELECT * FROM <r> r WHERE (SELECT count(*) FROM dim WHERE d >= k) > 0",
    "SELECT r.* FROM <r> r JOIN dim ON d = k",
    "SELECT r.* FROM <r> r LEFT JOIN dim ON d = k",
    "SELECT r.* FROM dim FULL JOIN <r> r ON d = k WHERE coalesce(id, 0) > 0",
    "SELECT r.* FROM <r> r, caps WHERE k < hi - 1",
    "SELECT r.* FROM <r> r, LATERAL generate_series(k, k) g",
    "SELECT * FROM <r> r WHERE NOT EXISTS (SELECT FROM seen WHERE p = __partition AND o = __offset)",
    "SELECT r.* FROM <r> r LEFT JOIN seen ON p = __partition AND o = __offset WHERE o IS NULL",
    "SELECT * FROM <r> r WHERE NOT EXISTS (SELECT FROM marks WHERE p = __partition AND __offset <= o)",
    "SELECT r.* FROM <r> r JOIN seen ON p = __partition AND o = __offset",
    "SELECT * FROM <r> r WHERE (__partition, __offset) NOT IN (SELECT p, o FROM seen)",
    "SELECT r.* FROM <r> r JOIN state ON d = k AND __offset > o",
    "SELECT r.* FROM <r> r LEFT JOIN state ON d = k WHERE o IS NULL OR __offset > o",
    "SELECT r.* FROM <r> r JOIN periods ON __timestamp >= since AND __timestamp < since + 10000",
    "SELECT <*> FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY __offset DESC, id) AS n"
    " FROM <r> r) w WHERE n = 1",
    "SELECT <*> FROM (SELECT *, max(__offset) OVER (PARTITION BY k) AS n FROM <r> r) w WHERE __offset = n",
    "SELECT <*> FROM (SELECT *, count(*) OVER () AS n FROM <r> r) w WHERE n > 0",
    "SELECT DISTINCT ON (k) * FROM <r> r ORDER BY k, __offset DESC, id",
    "SELECT DISTINCT * FROM <r> r",
    "SELECT <*> FROM <r> r GROUP BY <*> HAVING count(*) = 1",
    "SELECT * FROM <r> r ORDER BY __offset DESC",
    "WITH c AS (SELECT * FROM <r> r) SELECT * FROM c",
    "WITH c AS (SELECT * FROM <r> r) SELECT * FROM c WHERE k < 2 UNION ALL SELECT * FROM c WHERE k > 2",
    "WITH c AS (SELECT * FROM <r> r) SELECT * FROM c a WHERE NOT EXISTS"
    " (SELECT FROM c b WHERE b.k = a.k AND b.__offset > a.__offset)",
    "SELECT * FROM <r> r EXCEPT SELECT * FROM stored WHERE k = 0",
]
PAIRS = [
    "SELECT * FROM <r> r WHERE k < 2 UNION ALL SELECT * FROM <s> s WHERE k >= 2",
    "SELECT * FROM <r> r UNION SELECT * FROM <s> s",
    "SELECT * FROM <r> r INTERSECT SELECT * FROM <s> s",
    "SELECT * FROM <r> r EXCEPT SELECT * FROM <s> s WHERE k = 1",
    "SELECT r.* FROM <r> r JOIN <s> s USING (id)",
    "SELECT r.* FROM <r> r LEFT JOIN <s> s ON s.id = r.id + 1",
    "SELECT * FROM <r> r WHERE id IN (SELECT id FROM <s> s)",
    "SELECT * FROM <r> r WHERE NOT EXISTS (SELECT FROM <s> s WHERE s.id = r.id + 5)",
]
# Directly on the table, these are the ways to cap a load.
BOUNDS = [
    "__offset < <n>",
    "__offset <= (SELECT hi FROM caps)",
    "__offset BETWEEN 2 AND <n>",
    "__partition = <n> % 3",
    "__partition IN (0, 2) AND __offset <= <n>",
    "__partition = ANY (ARRAY(SELECT p FROM mine))",
    "(__partition = 0 AND __offset < 4) OR (__partition = 1 AND __offset < <n>)",
]
TESTS_OF_PLACE = [
    "__offset >= <n>",
    "__offset <> <n>",
    "__offset % 2 = 0",
    "__offset < <n> OR k = 0",
    "__offset + __partition < <n>",
    "__offset::text IN ('2', '3')",
    "CASE __offset WHEN <n> THEN 0 ELSE 1 END = 1",
    "nullif(__offset, <n>) IS NOT NULL",
    "(__partition, __offset) < (1, <n>)",
    "is_early(__offset)",
    "__timestamp < <n> * 3000",
    "__timestamp / 1000 >= (SELECT hi * 2 FROM caps)",
    "__partition IN (SELECT p FROM mine)",
    "__partition IN (VALUES (0), (2))",
    "__offset IN (SELECT generate_series(0, <n>))",
    "__offset < ALL (SELECT hi FROM caps)",
    "__offset <= ANY (SELECT o FROM marks)",
    "EXISTS (SELECT FROM mine WHERE p = __partition)",
    "EXISTS (SELECT FROM caps WHERE __offset < hi)",
    "NOT EXISTS (SELECT FROM caps WHERE __offset >= hi)",
    "__offset <= (SELECT o FROM marks WHERE p = __partition)",
    "(SELECT count(*) FROM caps WHERE hi > __offset) > 0",
    "(SELECT count(*) FROM dim WHERE d < (SELECT count(*) FROM caps WHERE hi > __offset)) > 0",
    "__offset < (SELECT min(__offset) + 2 FROM f)",
    "__offset < (SELECT max(__offset) FROM f)",
]
CUTS = [
    "SELECT * FROM <r> r ORDER BY id LIMIT <n>",
    "SELECT * FROM <r> r ORDER BY id DESC OFFSET <n>",
    "SELECT * FROM <r> r ORDER BY id LIMIT (SELECT hi FROM caps)",
    "SELECT r.* FROM <r> r, caps WHERE __offset < hi",
    "SELECT r.* FROM <r> r JOIN marks ON p = __partition AND __offset <= o",
    "SELECT r.* FROM <r> r JOIN (VALUES (0, 4), (1, <n>)) v (p, o) ON p = __partition AND __offset < o",
    "SELECT r.* FROM <r> r LEFT JOIN caps ON __offset < hi WHERE coalesce(hi, 0) > 0",
    "SELECT r.* FROM <r> r LEFT JOIN caps ON __offset >= hi WHERE hi IS NULL",
    "SELECT r.* FROM <r> r, LATERAL (SELECT FROM caps WHERE __offset < hi OFFSET 0) l",
    "SELECT <*> FROM (SELECT *, __offset < <n> AS is_low FROM <r> r OFFSET 0) w WHERE is_low",
    "SELECT <*> FROM (SELECT *, row_number() OVER (ORDER BY __offset, id) AS n FROM <r> r) w WHERE n <= <n>",
    "SELECT <*> FROM (SELECT *, sum(k) OVER (ORDER BY __offset, id) AS n FROM <r> r) w WHERE n <= <n>",
    "SELECT <*> FROM (SELECT *, rank() OVER (ORDER BY __timestamp) AS n FROM <r> r) w WHERE n <= <n>",
    "SELECT <*> FROM (SELECT *, min(__offset) OVER () AS n FROM <r> r) w WHERE __offset < n + 2",
    "SELECT <*> FROM <r> r GROUP BY <*> HAVING max(__offset) < <n>",
    "WITH c AS (SELECT * FROM <r> r) SELECT * FROM c WHERE __offset < (SELECT max(__offset) FROM c)",
]
VIEWS = ["CREATE VIEW <name> AS <q>", "CREATE VIEW <name> WITH (security_barrier) AS <q>"]
FUNCTIONS = [
    "LANGUAGE sql AS $$<q>$$",
    "LANGUAGE sql STABLE AS $$<q>$$",
    "LANGUAGE plpgsql AS $$BEGIN RETURN QUERY <q>; END$$",
    "LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN QUERY <q>; END$$",
    "LANGUAGE plpgsql AS $$DECLARE m stored; BEGIN FOR m IN <q> LOOP RETURN NEXT m; END LOOP; END$$",
]


def fill(template, **parts):
    return re.sub(r"<(\w+|\*)>", lambda found: str((parts | {"*": NAMES})[found[1]]), template)


@dataclass(frozen=True)
class Query:
    """The first three can each stand after FROM, where <f> is the table."""

    source: str = "f"
    relaxed: str = "<f>"
    # As relaxed, but with bounds on __partition, which beside another scan are a choice.
    relaxed_in_a_pair: str = "<f>"
    setup: tuple = ()
    # Nothing in it is a reason to refuse it, or to hold a position.
    is_safe: bool = True
    is_bounded: bool = False
    calls_function: bool = False


class Queries:
    def __init__(self, chance, prefix):
        self._chance, self._prefix, self._count = chance, prefix, 0

    def new_name(self):
        self._count += 1
        return f"{self._prefix}_{self._count}"

    def query(self, steps):
        query = self._bound(Query()) if self._chance.random() < 0.25 else Query()
        moves = [self._choice, self._pair, self._bound, self._test, self._cut, self._view, self._function]
        for move in self._chance.choices(moves, [44, 10, 7, 11, 8, 9, 11], k=steps):
            query = move(query)
        return query

    def _pick(self, templates):
        return self._chance.choice(templates).replace("<n>", str(self._chance.randint(3, 7)))

    def _choice(self, query):
        template = f"({self._pick(CHOICES)})"
        forms = ("source", "relaxed", "relaxed_in_a_pair")
        return replace(query, **{form: fill(template, r=getattr(query, form)) for form in forms})

    def _pair(self, first):
        second = self.query(self._chance.randint(0, 1))
        template = f"({self._pick(PAIRS)})"
        relaxed = fill(template, r=first.relaxed_in_a_pair, s=second.relaxed_in_a_pair)
        return Query(
            fill(template, r=first.source, s=second.source),
            relaxed,
            relaxed,
            first.setup + second.setup,
            all(q.is_safe and not q.is_bounded and not q.calls_function for q in (first, second)),
            calls_function=first.calls_function or second.calls_function,
        )

    def _bound(self, query):
        condition = self._pick(BOUNDS)
        template = f"(SELECT * FROM <r> r WHERE {condition})"
        return replace(
            query,
            source=fill(template, r=query.source),
            relaxed_in_a_pair=fill(
                template if "__partition" in condition else "<r>", r=query.relaxed_in_a_pair
            ),
            is_safe=query.source == "f",
            is_bounded=True,
        )

    def _test(self, query):
        source = f"(SELECT * FROM {query.source} r WHERE {self._pick(TESTS_OF_PLACE)})"
        return replace(query, source=source, is_safe=False)

    def _cut(self, query):
        return replace(query, source=f"({fill(self._pick(CUTS), r=query.source)})", is_safe=False)

    def _view(self, query):
        name = self.new_name()
        create = fill(self._pick(VIEWS), name=name, q=f"SELECT * FROM {query.source} q")
        return replace(query, source=name, setup=(*query.setup, create))

    def _function(self, query):
        name = self.new_name()
        body = fill(self._pick(FUNCTIONS), q=f"SELECT * FROM {query.source} q")
        create = f"CREATE FUNCTION {name}() RETURNS SETOF stored {body}"
        return replace(query, source=f"{name}()", setup=(*query.setup, create), calls_function=True)
