"""The extension's objects as the catalog has them."""

_FUNCTIONS = {
    "definition": "pg_get_functiondef(oid)",
    "comment": "obj_description(oid, 'pg_proc')",
    "privileges": "(pg_get_userbyid(proowner), ARRAY(SELECT unnest(proacl)::text ORDER BY 1))",
}
_RELATIONS = {
    "kind": "(relkind, relpersistence, reloptions, to_json(o)->>'relstorage')",
    "privileges": """(pg_get_userbyid(relowner), ARRAY(
        SELECT unnest(coalesce(relacl, acldefault(translate(relkind, 'Svi', 'srr')::"char", relowner)))::text
        ORDER BY 1))""",
    "columns": """ARRAY(
        SELECT (attnum, attname, format_type(atttypid, atttypmod), attnotnull, attcollation, attacl,
            pg_get_expr(adbin, adrelid))
        FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        WHERE attrelid = o.oid AND attnum > 0 ORDER BY attnum)""",
    "comment": "obj_description(o.oid, 'pg_class')",
    "rules": "ARRAY(SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = o.oid ORDER BY 1)",
    "indexes": "ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = o.oid ORDER BY 1)",
    "constraints": """ARRAY(
        SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = o.oid ORDER BY 1)""",
    "dumped": "(SELECT o.oid = ANY (extconfig) FROM pg_extension WHERE extname = 'kafka_fdw')",
}
_DISTRIBUTION = "(SELECT (policytype, distkey) FROM gp_distribution_policy WHERE localoid = o.oid)"
_IN_SCHEMA = "(SELECT oid FROM pg_namespace WHERE nspname = 'kafka')"
_OTHERS = f"""
    SELECT pg_describe_object(classid, objid, 0), 'member', e.extversion
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE extname = 'kafka_fdw' AND deptype = 'e'
    UNION ALL SELECT typname::text, 'type', typtype::text FROM pg_type WHERE typnamespace = {_IN_SCHEMA}
    UNION ALL SELECT nspname::text, 'schema', nspacl::text FROM pg_namespace WHERE nspname ~ '^kafka'
    UNION ALL SELECT fdwname::text, 'wrapper', (fdwhandler::regproc, fdwvalidator::regproc, fdwoptions)::text
    FROM pg_foreign_data_wrapper
    UNION ALL SELECT extname::text, 'dumped', cardinality(extconfig)::text FROM pg_extension"""
# pg_dump leaves out the privileges that are recorded here.
_INITIAL_PRIVILEGES = """
    SELECT pg_describe_object(classoid, objoid, objsubid), 'initial privileges',
        ARRAY(SELECT unnest(initprivs)::text ORDER BY 1)::text
    FROM pg_init_privs WHERE privtype = 'e'"""


def describe_extension(db):
    """Sorted rows of an object's name, an aspect of it and a value, with no OID in them."""
    is_greenplum = db.value("SELECT version() ~ 'Greenplum'")
    queries = [_OTHERS] if is_greenplum else [_OTHERS, _INITIAL_PRIVILEGES]
    for aspects, name, rows in (
        (_FUNCTIONS, "regprocedure", "pg_proc o WHERE pronamespace"),
        (
            _RELATIONS | ({"distribution": _DISTRIBUTION} if is_greenplum else {}),
            "regclass",
            "pg_class o WHERE relnamespace",
        ),
    ):
        queries += [
            f"SELECT oid::{name}::text, '{aspect}'::text, ({value})::text FROM {rows} = {_IN_SCHEMA}"
            for aspect, value in aspects.items()
        ]
    return sorted((row for query in queries for row in db.rows(query)), key=repr)
