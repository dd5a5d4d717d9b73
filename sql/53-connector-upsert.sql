-- Connectors: applies staged changes to a table by key, a set at a time.
-- Throughout, "part" is a condition that picks whole messages from the stage.

-- A column of the key from a message's key: an object, in Kafka Connect's wrapper or not, or one bare value.
CREATE FUNCTION kafka._key_field(key bytea, field text, is_whole_key boolean) RETURNS text AS $$
DECLARE
	plain text := convert_from(key, 'UTF8');
	parsed json;
BEGIN
	IF plain !~ '^[[:space:]]*[{"]' THEN
		RETURN CASE WHEN is_whole_key THEN plain END;
	END IF;
	parsed := plain;
	IF json_typeof(parsed) = 'object' AND (parsed->'schema') IS NOT NULL AND (parsed->field) IS NULL THEN
		parsed := parsed->'payload';
	END IF;
	IF json_typeof(parsed) = 'object' THEN
		RETURN coalesce(parsed->>field,
						(SELECT min(e.value) FROM json_each_text(parsed) e WHERE lower(e.key) = lower(field)));
	END IF;
	RETURN CASE WHEN is_whole_key THEN json_build_array(parsed)->>0 END;
END
$$ LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp;

-- A cast to this rounds as the target's column does.  Unlike one to the column's
-- own type, it neither cuts a string short nor lets a domain refuse a NULL.
CREATE FUNCTION kafka._cast_type(plan kafka._plan, name name) RETURNS text AS $$
	WITH RECURSIVE layers (type, modifier) AS (
		SELECT atttypid, atttypmod FROM kafka._columns(plan.target) WHERE attname = name
		UNION ALL
		SELECT typbasetype, typtypmod FROM layers JOIN pg_type ON oid = type WHERE typtype = 'd'
	)
	SELECT format_type(type, CASE WHEN typcategory IN ('N', 'D', 'T') THEN modifier ELSE -1 END)
	FROM layers JOIN pg_type ON oid = type WHERE typtype <> 'd'
$$ LANGUAGE sql STABLE;

CREATE FUNCTION kafka._key_from(plan kafka._plan, key name, bytes text) RETURNS text AS $$
BEGIN
	RETURN format('kafka._key_field(%s, %L, %L)::%s', bytes, key, cardinality(plan.keys) = 1,
				  kafka._cast_type(plan, key));
END
$$ LANGUAGE plpgsql STABLE;

-- A condition for Debezium's stand-in for a TOAST value that an update left alone, or NULL.
CREATE FUNCTION kafka._is_placeholder(name name, type regtype) RETURNS text AS $$
	SELECT CASE
		WHEN type = 'bytea'::regtype THEN format('%I = %L', name, word)
		WHEN typcategory = 'S' THEN format('%I::text = %L', name, word)
		WHEN typlen = -1 AND typcategory IN ('A', 'U') THEN format('%I::text = ANY (%L::text[])', name, ARRAY[
			word, '"' || word || '"', '{' || word || '}', '{' || md5(word)::uuid || '}',
			ARRAY(SELECT ascii(letter) FROM regexp_split_to_table(word, '') letter)::text])
	END
	FROM pg_type, text('__debezium_unavailable_value') word WHERE oid = type
$$ LANGUAGE sql STABLE;

-- A query for the changes, with their keys in the target's types.  The stage has no statistics:
-- but for the CASE, the planner would expect one change, and scan an unindexed target for each.
CREATE FUNCTION kafka._changes(plan kafka._plan, part text) RETURNS text AS $$
BEGIN
	RETURN format(
		'(SELECT %s, __partition AS "__sink.partition", __offset AS "__sink.offset", "__sink.ordinal",'
		' "__sink.new_key", __op AS "__sink.op", __tombstone OR __op IS NOT DISTINCT FROM ''d'' AS "__sink.deletes"'
		' FROM %s WHERE CASE WHEN __error IS NULL AND %s AND %s THEN true END) changes',
		(SELECT string_agg(CASE
			WHEN name <> ALL (plan.keys) THEN format('%I', name)
			ELSE format('coalesce(%I::%s, CASE WHEN __tombstone THEN %s END) AS %1$I', name,
						kafka._cast_type(plan, name),
						kafka._key_from(plan, name, '"__sink.key"')) END, ', ')
		 FROM unnest(plan.columns) name),
		plan.stage, part,
		CASE WHEN lower(plan.config->>'delete.enabled') = 'true' THEN 'true'
			 ELSE 'coalesce(__op, '''') NOT IN (''d'', ''t'')' END);
END
$$ LANGUAGE plpgsql STABLE;

-- A query for each key's last state.  A column in "gaps" has its last real value
-- since any delete, and "__sink.keep N" tells where the batch has none.
CREATE FUNCTION kafka._last_states(plan kafka._plan, changes text, gaps name[]) RETURNS text AS $$
DECLARE
	keys text := kafka._list('%I', plan.keys);
	newest text := '"__sink.partition" DESC, "__sink.offset" DESC, "__sink.ordinal" DESC';
BEGIN
	RETURN format(
		'(SELECT * FROM (SELECT DISTINCT ON (%1$s) %2$s, "__sink.deletes" FROM %3$s ORDER BY %1$s, %4$s) newest'
		' WHERE NOT "__sink.deletes") s',
		keys,
		(SELECT string_agg(CASE WHEN name <> ALL (gaps) THEN format('%I', name) ELSE format(
				'first_value(%1$I) OVER %2$s AS %1$I, first_value((%3$s) IS TRUE OR "__sink.deletes") OVER %2$s AS "__sink.keep %4$s"',
				name, format('(PARTITION BY %s ORDER BY (%s) IS TRUE AND NOT "__sink.deletes", %s)', keys, test, newest),
				test, place) END, ', ')
		 FROM unnest(plan.columns) WITH ORDINALITY c (name, place),
			kafka._is_placeholder(name, kafka._column_type(plan.stage::regclass, name)) test),
		changes, newest);
END
$$ LANGUAGE plpgsql STABLE;

CREATE FUNCTION kafka._merge(plan kafka._plan, changes text, has_deletes boolean, gaps name[]) RETURNS bigint AS $$
DECLARE
	states text := kafka._last_states(plan, changes, gaps);
	same_key text := kafka._list('t.%1$I = s.%1$I', plan.keys, ' AND ');
	is_new text := format('NOT EXISTS (SELECT FROM %s t WHERE %s)', plan.target, same_key);
	assignments text;
	has_gap text;
	changed bigint := 0;
BEGIN
	SELECT string_agg(format(CASE WHEN name = ANY (gaps)
								  THEN '%1$I = CASE WHEN "__sink.keep %2$s" THEN t.%1$I ELSE s.%1$I::%3$s END'
								  ELSE '%1$I = s.%1$I' END,
							 name, place, kafka._cast_type(plan, name)), ', '),
		   string_agg(CASE WHEN name = ANY (gaps) THEN format('"__sink.keep %s"', place) END, ' OR ')
	INTO assignments, has_gap
	FROM unnest(plan.columns) WITH ORDINALITY c (name, place) WHERE name <> ALL (plan.keys);

	IF has_deletes THEN
		changed := kafka._run(plan, format(
			'DELETE FROM %s t USING (SELECT DISTINCT %s FROM %s WHERE "__sink.deletes") s WHERE %s',
			plan.target, kafka._list('%I', plan.keys), changes, same_key));
	END IF;
	IF has_gap IS NOT NULL AND
	   kafka._run(plan, format('SELECT count(*) FROM %s WHERE (%s) AND %s', states, has_gap, is_new)) <> '0' THEN
		RAISE data_exception USING
			MESSAGE = 'Debezium left out an unchanged value of a row that the table does not have',
			HINT = 'Set REPLICA IDENTITY FULL on the source table, so that events have all values.';
	END IF;
	IF assignments IS NOT NULL THEN
		changed := changed + kafka._run(plan, format('UPDATE %s t SET %s FROM %s WHERE %s',
													 plan.target, assignments, states, same_key))::bigint;
	END IF;
	RETURN changed + kafka._run(plan, format('INSERT INTO %1$s (%2$s) SELECT %2$s FROM %3$s WHERE %4$s',
											 plan.target, kafka._list('%I', plan.columns), states, is_new))::bigint;
END
$$ LANGUAGE plpgsql;

-- Debezium sends a change of key as a delete and a create, and the create lacks
-- unchanged TOAST values.  So the delete moves the row to its new key instead.
CREATE FUNCTION kafka._move_row(plan kafka._plan, changes text) RETURNS bigint AS $$
DECLARE
	moving text := format('(SELECT %s FROM %s) s',
		(SELECT string_agg(format('%I, %s AS "__sink.new %s"', key, kafka._key_from(plan, key, '"__sink.new_key"'), place), ', ')
		 FROM unnest(plan.keys) WITH ORDINALITY k (key, place)), changes);
	same_key text := kafka._list('t.%1$I = s.%1$I', plan.keys, ' AND ');
	new_key text[] := ARRAY(SELECT format('%I = "__sink.new %s"', key, place)
							FROM unnest(plan.keys) WITH ORDINALITY k (key, place));
BEGIN
	PERFORM kafka._run(plan, format('DELETE FROM %s t USING %s WHERE t.%s AND NOT (%s)',
									plan.target, moving, array_to_string(new_key, ' AND t.'), same_key));
	RETURN kafka._run(plan, format('UPDATE %s t SET %s FROM %s WHERE %s',
								   plan.target, array_to_string(new_key, ', '), moving, same_key));
END
$$ LANGUAGE plpgsql;

-- The offsets of the deletes to apply as moves.  Only in one partition are the two halves in order.
CREATE FUNCTION kafka._find_moves(plan kafka._plan, changes text) RETURNS bigint[] AS $$
BEGIN
	-- A header has no schema, so it spells only these types as the row does.
	IF EXISTS (SELECT FROM unnest(plan.keys) key WHERE kafka._column_type(plan.target, key)
			   <> ALL ('{int2,int4,int8,text,varchar,bpchar,uuid}'::regtype[])) OR
	   kafka._ask_kafka_as(plan.owner, 'SELECT count(*) FROM ' || kafka._standing(plan)) <> '1' THEN
		RETURN '{}';
	END IF;
	RETURN kafka._run(plan, format(
		'SELECT coalesce(array_agg("__sink.offset" ORDER BY "__sink.offset"), ''{}'') FROM %s WHERE "__sink.deletes" AND %s', changes,
		(SELECT string_agg(kafka._key_from(plan, key, '"__sink.new_key"') || ' IS NOT NULL', ' AND ')
		 FROM unnest(plan.keys) key)));
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._upsert(plan kafka._plan, part text) RETURNS bigint AS $$
DECLARE
	changes text := kafka._changes(plan, part);
	find_gaps text;
	survey jsonb;
	gaps name[];
	changed bigint := 0;
	after bigint := -1;
	move_at bigint;
BEGIN
	SELECT string_agg(format('CASE WHEN bool_or(%s) THEN %L END', test, attname), ', ') INTO find_gaps
	FROM kafka._columns(plan.stage::regclass), kafka._is_placeholder(attname, atttypid::regtype) test
	WHERE plan.is_debezium AND test IS NOT NULL AND attname = ANY (plan.columns) AND attname <> ALL (plan.keys);
	survey := kafka._run(plan, format(
		'SELECT json_build_object(''deletes'', bool_or("__sink.deletes"), ''truncates'', bool_or("__sink.op" = ''t''),'
		' ''moves'', bool_or("__sink.new_key" IS NOT NULL), ''lacks_key'', bool_or(%s), ''gaps'', ARRAY[%s]::text[]) FROM %s',
		kafka._list('%I IS NULL', plan.keys, ' OR '), find_gaps, changes));
	SELECT coalesce(array_agg(gap), '{}') INTO gaps FROM jsonb_array_elements_text(survey->'gaps') gap WHERE gap IS NOT NULL;

	IF survey->>'truncates' THEN
		RAISE data_exception USING
			MESSAGE = 'a sink cannot apply a truncate event, which has no order among the partitions',
			HINT = 'Truncate the table yourself, and move the connector''s offset past the event.';
	ELSIF survey->>'lacks_key' THEN
		RAISE not_null_violation USING
			MESSAGE = format('the message has no value for the key (%s)', kafka._list('%I', plan.keys));
	END IF;

	IF (survey->>'moves')::boolean AND find_gaps IS NOT NULL THEN
		FOREACH move_at IN ARRAY kafka._find_moves(plan, changes) LOOP
			changed := changed + kafka._merge(plan,
				kafka._changes(plan, format('%s AND __offset > %s AND __offset < %s', part, after, move_at)), true, gaps);
			changed := changed + kafka._move_row(plan, kafka._changes(plan, format('__offset = %s', move_at)));
			after := move_at;
		END LOOP;
		changes := kafka._changes(plan, format('%s AND __offset > %s', part, after));
	END IF;
	RETURN changed + kafka._merge(plan, changes, (survey->>'deletes')::boolean, gaps);
END
$$ LANGUAGE plpgsql;
