-- 1. Say where Kafka is. The mapping would hold a user's SASL password.
CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_fdw OPTIONS (brokers :'brokers');
CREATE USER MAPPING FOR CURRENT_USER SERVER kafka;

-- 2. A topic is a table. Columns that begin with __ describe the message.
CREATE FOREIGN TABLE orders (
    id int, item text, price numeric(8,2), placed timestamptz,
    __key text, __partition int, __offset bigint
) SERVER kafka OPTIONS (topic 'orders', format 'json', end_offset 'latest');

-- 3. INSERT sends a message for each row, and returns when Kafka has them all.
INSERT INTO orders (__key, id, item, price, placed) VALUES
    ('ann', 1, 'kettle', 24.90, '2025-03-01 09:15+00'),
    ('bob', 2, 'teapot', 18.00, '2025-03-01 09:40+00'),
    ('ann', 3, 'sencha',  7.25, '2025-03-02 17:05+00');

-- 4. SELECT reads them back as typed columns.
SELECT * FROM orders ORDER BY id;

-- 5. These are the messages that any other consumer sees.
CREATE FOREIGN TABLE raw_orders (__key text, __value text)
    SERVER kafka OPTIONS (topic 'orders', format 'raw', end_offset 'latest');
SELECT * FROM raw_orders ORDER BY __value;

-- 6. With a stored position, a table gives only what is new. The position commits
--    with the rows, so each message is loaded exactly once. A SELECT only looks.
CREATE FOREIGN TABLE new_orders (id int, item text, price numeric(8,2))
    SERVER kafka OPTIONS (topic 'orders', end_offset 'latest', consume 'writes',
                          offset_storage 'table', consumer_group 'warehouse');
CREATE TABLE sales (id int, item text, price numeric(8,2));
INSERT INTO sales SELECT * FROM new_orders;

-- 7. One more order arrives, and the group is one message behind.
INSERT INTO orders (__key, id, item, price) VALUES ('eve', 4, 'strainer', 3.50);
SELECT * FROM kafka.consumer_lag('kafka', 'warehouse', 'orders') ORDER BY 1;

-- 8. The same load again takes that one alone.
INSERT INTO sales SELECT * FROM new_orders;
SELECT * FROM sales ORDER BY id;

-- 9. A connector keeps a table up to date with no more statements. This one keeps
--    each order's latest state; a kafka-fdw-connect worker is running beside us.
SELECT kafka.create_connector('book', '{
    "connector.class": "sink", "foreign.table": "orders", "table.name": "order_book",
    "auto.create": true, "insert.mode": "upsert", "pk.fields": "id"}');
INSERT INTO orders (__key, id, item, price) VALUES ('bob', 2, 'teapot', 15.00);

-- 10. A moment later it has read all five messages, and the teapot has its new price.
CREATE FUNCTION wait_for(connector text, total int) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
    FOR attempt IN 1..300 LOOP
        IF messages = total FROM kafka.connector_status WHERE name = connector THEN RETURN 'done'; END IF;
        PERFORM pg_sleep(0.1);
    END LOOP;
    RAISE 'the connector % has not read % messages', connector, total;
END $$;
SELECT wait_for('book', 5);
SELECT name, class, messages, lag FROM kafka.connector_status;
SELECT id, item, price FROM order_book ORDER BY id;

-- 11. One statement mirrors a database: each topic that Debezium writes becomes a table.
CREATE SCHEMA ods;
SELECT kafka.create_connector('shop', '{"connector.class": "sink", "topics.regex": "shop[.]public[.].*",
    "table.name.format": "ods.${table}", "insert.mode": "upsert", "pk.mode": "record_key",
    "delete.enabled": true, "truncate.enabled": true, "auto.create": true, "auto.evolve": true}');

-- 12. This function stands in for Debezium: it sends a row's change, with its schema.
CREATE FOREIGN TABLE changes (__key text, __value text)
    SERVER kafka OPTIONS (topic 'shop.public.customers', format 'raw');
CREATE FUNCTION debezium(op text, fields json, new json) RETURNS void LANGUAGE sql AS $$
    INSERT INTO changes VALUES (
        format('{"schema": {"type": "struct", "fields": [%s]}, "payload": {"id": %s}}', fields->0, new->'id'),
        format('{"schema": {"type": "struct", "name": "customers.Envelope", "fields": [
                   {"field": "before", "type": "struct", "optional": true, "fields": %1$s},
                   {"field": "after", "type": "struct", "optional": true, "fields": %1$s},
                   {"field": "op", "type": "string"}]},
                 "payload": {"before": null, "after": %2$s, "op": "%3$s"}}', fields, new, op)) $$;
SELECT debezium('c', '[{"field": "id", "type": "int32"}, {"field": "name", "type": "string"}]',
    '{"id": 1, "name": "Ann"}');
SELECT debezium('c', '[{"field": "id", "type": "int32"}, {"field": "name", "type": "string"}]',
    '{"id": 2, "name": "Bob"}');
SELECT wait_for('shop', 2);
SELECT * FROM ods.customers ORDER BY id;

-- 13. The source adds a date column and sets it for Bob. The mirror follows.
SELECT debezium('u', '[{"field": "id", "type": "int32"}, {"field": "name", "type": "string"},
    {"field": "born", "type": "int32", "optional": true, "name": "io.debezium.time.Date"}]',
    '{"id": 2, "name": "Bob", "born": 7305}');
SELECT wait_for('shop', 3);
SELECT * FROM ods.customers ORDER BY id;
