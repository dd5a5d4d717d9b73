"""The shapes of data. Each column is an SQL expression of the row number i and the seeded random()."""

from dataclasses import dataclass

SEED = 0.42


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # Its number of rows, as a part of --rows, so that all take about as long.
    share: float
    # Name, type and expression.
    fields: tuple[tuple[str, str, str], ...]

    @property
    def columns(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind, _ in self.fields)

    @property
    def names(self) -> str:
        return ", ".join(name for name, _, _ in self.fields)

    def query(self, rows: int) -> str:
        values = ", ".join(f"({value})::{kind} AS {name}" for name, kind, value in self.fields)
        return f"SELECT {values} FROM generate_series(1, {rows}) i"


def _one_of(*words: str) -> str:
    return f"('{{{','.join(words)}}}'::text[])[1 + floor(random() * {len(words)})]"


_ID = ("id", "bigint", "i")
_HEX = "md5(random()::text)"
_KIND = _one_of("view", "click", "add_to_cart", "purchase", "refund")
_TIME = "timestamptz '2026-01-01Z' + (i + random()) * interval '1 second'"
_RUSSIAN = _one_of(
    *"заказ доставлен покупатель оплатил товар склад вернул отзыв быстро сегодня курьер скидка".split()  # noqa: SIM905
)

EVENT = Workload(
    "event",
    "event, 8 columns",
    1,
    (
        _ID,
        ("user_id", "int", "random() * 1e6"),
        ("kind", "text", _KIND),
        ("created", "timestamptz", _TIME),
        ("amount", "numeric(12,2)", "random() * 1e4"),
        ("score", "float8", "round(random() * 1e6) / 1e4"),
        ("active", "bool", "random() < 0.5"),
        ("note", "text", f"'order ' || {_HEX} || ' from the web'"),
    ),
)

WIDE = Workload(
    "wide",
    "100 columns",
    0.05,
    (_ID, *((f"{name}_{n}", kind, value) for n in range(15) for name, kind, value in EVENT.fields[1:]))[:100],
)

_ITEM = (
    f"json_build_object('sku', {_HEX}, 'kind', {_KIND}, 'quantity', n, 'gift', random() < 0.5,"
    " 'price', json_build_object('amount', (random() * 1e4)::numeric(12,2), 'currency', 'EUR'),"
    f" 'tags', json_build_array({_KIND}, {_KIND}))"
)
NESTED = Workload(
    "nested",
    "nested document to jsonb",
    0.015,
    (
        _ID,
        (
            "document",
            "jsonb",
            f"SELECT json_build_object('order', i, 'items', json_agg({_ITEM})) FROM generate_series(1, 23) n",
        ),
    ),
)

CYRILLIC = Workload(
    "cyrillic",
    "Cyrillic text",
    0.25,
    (_ID, ("subject", "text", _RUSSIAN), ("body", "text", f"concat_ws(' ', {', '.join([_RUSSIAN] * 20)})")),
)

# Sums over an event's columns that every engine gets alike.
EVENT_TOTALS = (
    "count(*), sum(id), sum(user_id), sum(length(kind)), count(created), sum(amount), max(score),"
    " sum(CASE WHEN active THEN 1 ELSE 0 END), sum(length(note))"
)
