"""Messages in Kafka Connect's wrapper, and Debezium's events."""

CONNECT = "org.apache.kafka.connect.data."
DECIMAL = {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": "2"}}


def struct(**fields):
    return {"type": "struct", "fields": [{"field": name, **schema} for name, schema in fields.items()]}


def debezium_type(base, name, **parameters):
    return {"type": base, "name": "io.debezium." + name, "parameters": parameters}


def wrapped(schema, value):
    return {"schema": struct(v=schema), "payload": {"v": value}}


def event(value, schema=None):
    payload = {"before": None, "after": {"v": value}, "op": "c"}
    row = struct(v=schema or {})
    return {"schema": struct(before=row, after=row), "payload": payload} if schema else payload
