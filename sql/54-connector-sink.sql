-- Connectors: a sink's batches, dead letters and offsets.

-- The FROM item that shows where the sink stands, for kafka._ask_kafka_as.
CREATE FUNCTION kafka._standing(plan kafka._plan) RETURNS text AS $$
	SELECT format('kafka._offsets(%L, %L, %L, NULL)', plan.server, 'connect-' || plan.connector, plan.topic)
$$ LANGUAGE sql STABLE;

-- Whether an error is about a row, rather than about the pipeline.  Triggers may use any code.
CREATE FUNCTION kafka._is_refusal(code text) RETURNS boolean AS $$
	SELECT left(code, 2) <> ALL ('{08,0A,25,28,3D,3F,40,42,53,55,57,58,F0,HV,XX}')
$$ LANGUAGE sql IMMUTABLE;

-- A delete event is a row only for a table that records the operation.
CREATE FUNCTION kafka._insert(plan kafka._plan, source text, part text) RETURNS bigint AS $$
BEGIN
	RETURN kafka._run(plan, format('INSERT INTO %1$s (%2$s) SELECT %2$s FROM %3$s WHERE %4$s%5$s%6$s',
		plan.target, kafka._list('%I', plan.columns), source, part,
		CASE WHEN plan.is_debezium AND '__op' <> ALL (plan.columns)
			 THEN ' AND coalesce(__op, '''') NOT IN (''d'', ''t'')' END,
		CASE source WHEN plan.stage THEN ' AND __error IS NULL ORDER BY __partition, __offset, "__sink.ordinal"' END));
END
$$ LANGUAGE plpgsql;

-- Keeps the staged messages that a condition picks, with their own error or the one given.
CREATE FUNCTION kafka._bury(plan kafka._plan, part text, error text) RETURNS bigint AS $$
DECLARE
	buried bigint;
BEGIN
	EXECUTE format(
		'INSERT INTO kafka._dead_letters'
		' SELECT DISTINCT ON (__partition, __offset) %L::text, %L::text, %L::text, __partition, __offset, "__sink.timestamp",'
		' "__sink.key", "__sink.value", __headers::text::json, coalesce(__error, %L) FROM %s WHERE %s',
		plan.connector, plan.owner, plan.topic, error, plan.stage, part);
	GET DIAGNOSTICS buried = ROW_COUNT;
	RETURN buried;
END
$$ LANGUAGE plpgsql;

-- Applies part of the stage.  If the table refuses it, each half is tried in turn,
-- down to the single messages that are to blame.
CREATE FUNCTION kafka._apply(plan kafka._plan, part text, is_tolerant boolean,
							 OUT changed bigint, OUT buried bigint) AS $$
DECLARE
	code text;
	message text;
	detail text;
	hint text;
	span record;
	half text;
	result record;
BEGIN
	buried := 0;
	BEGIN
		changed := CASE lower(plan.config->>'insert.mode') WHEN 'upsert' THEN kafka._upsert(plan, part)
						ELSE kafka._insert(plan, plan.stage, part) END;
		RETURN;
	EXCEPTION WHEN OTHERS THEN
		IF NOT kafka._is_refusal(SQLSTATE) THEN
			RAISE;
		END IF;
		GET STACKED DIAGNOSTICS code = RETURNED_SQLSTATE, message = MESSAGE_TEXT,
			detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	END;

	changed := 0;
	EXECUTE format('SELECT min(__partition) AS first_part, max(__partition) AS last_part, min(__offset) AS low,'
				   ' max(__offset) AS high FROM %s WHERE __error IS NULL AND %s', plan.stage, part) INTO span;
	IF span.first_part IS NULL THEN
		RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
	ELSIF span.first_part = span.last_part AND span.low = span.high THEN
		IF NOT is_tolerant THEN
			RAISE USING ERRCODE = code, DETAIL = detail,
				MESSAGE = format('could not apply topic "%s" partition %s offset %s: %s',
								 plan.topic, span.first_part, span.low, message),
				HINT = coalesce(nullif(hint, ''), 'To go on past such messages, set errors.tolerance to all.');
		END IF;
		buried := kafka._bury(plan, format('__partition = %s AND __offset = %s', span.first_part, span.low),
							  concat_ws(E'\n', message, nullif(detail, ''), nullif(hint, '')));
		RETURN;
	END IF;

	FOREACH half IN ARRAY CASE WHEN span.first_part < span.last_part
		THEN ARRAY[format('__partition BETWEEN %s AND %s', span.first_part, (span.first_part + span.last_part) / 2),
				   format('__partition BETWEEN %s AND %s', (span.first_part + span.last_part) / 2 + 1, span.last_part)]
		ELSE ARRAY[format('__partition = %s AND __offset BETWEEN %s AND %s', span.first_part, span.low, (span.low + span.high) / 2),
				   format('__partition = %s AND __offset BETWEEN %s AND %s', span.first_part, (span.low + span.high) / 2 + 1, span.high)]
		END
	LOOP
		result := kafka._apply(plan, half, is_tolerant);
		changed := changed + result.changed;
		buried := buried + result.buried;
	END LOOP;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._apply_stage(plan kafka._plan, is_tolerant boolean) RETURNS kafka._outcome AS $$
DECLARE
	result record;
BEGIN
	result := kafka._apply(plan, 'true', is_tolerant);
	RETURN ROW(NULL, result.changed, result.buried +
			   CASE WHEN is_tolerant THEN kafka._bury(plan, '__error IS NOT NULL', NULL) ELSE 0 END, NULL)::kafka._outcome;
END
$$ LANGUAGE plpgsql;

-- Stages a source of the reader's rows, with no more columns than are needed.
CREATE FUNCTION kafka._fill_stage(plan kafka._plan, source text, is_tolerant boolean) RETURNS void AS $$
BEGIN
	PERFORM kafka._run(plan, format(
		'INSERT INTO %1$s (%2$s, "__sink.ordinal") SELECT %2$s, kafka._next_ordinal() FROM %3$s', plan.stage,
		kafka._list('%I', ARRAY(SELECT DISTINCT unnest(plan.columns || '{__partition,__offset,__tombstone,__op,__sink.key}'
			|| CASE WHEN plan.is_debezium THEN '{__sink.new_key}'::name[] END
			|| CASE WHEN is_tolerant THEN '{__error,__headers,__sink.value,__sink.timestamp}'::name[] END))),
		source));
END
$$ LANGUAGE plpgsql;

-- Loads one batch from the partitions that a condition picks.
CREATE FUNCTION kafka._load(plan kafka._plan, share text) RETURNS kafka._outcome AS $$
DECLARE
	is_tolerant boolean := coalesce(lower(plan.config->>'errors.tolerance') = 'all', false);
	read_before bigint := kafka._messages_read();
	outcome kafka._outcome;
BEGIN
	plan := kafka._open_reader(kafka._prepare_target(plan), CASE WHEN is_tolerant THEN 'keep' ELSE 'fail' END);

	-- Most batches are good, and need no stage.  A failure takes the position back.
	IF lower(plan.config->>'insert.mode') IS DISTINCT FROM 'upsert' AND '__error' <> ALL (plan.columns) THEN
		BEGIN
			outcome.rows := kafka._insert(plan, plan.reader, share);
			outcome.messages := kafka._messages_read() - read_before;
			outcome.dead_letters := 0;
			RETURN outcome;
		EXCEPTION WHEN OTHERS THEN
			IF NOT kafka._is_refusal(SQLSTATE) THEN
				RAISE;
			END IF;
		END;
	END IF;

	read_before := kafka._messages_read();
	PERFORM kafka._open_stage(plan);
	PERFORM kafka._fill_stage(plan, format('%s WHERE %s', plan.reader, share), is_tolerant);
	IF kafka._messages_read() = read_before THEN
		RETURN ROW(0, 0, 0, false)::kafka._outcome;
	END IF;
	outcome := kafka._apply_stage(plan, is_tolerant);
	outcome.messages := kafka._messages_read() - read_before;
	RETURN outcome;
END
$$ LANGUAGE plpgsql;

-- Task N of M has the partitions whose remainder by M is N.  NULL has them all.
CREATE FUNCTION kafka._share(plan kafka._plan, task integer, tasks integer) RETURNS text AS $$
BEGIN
	IF task IS NULL OR tasks = 1 THEN
		RETURN 'true';
	END IF;
	RETURN format('__partition = ANY (%L::integer[])', kafka._ask_kafka_as(plan.owner, format(
		'SELECT coalesce(array_agg("partition"), ''{}'') FROM %s WHERE "partition" %% %s = %s',
		kafka._standing(plan), tasks, task)));
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._lag(plan kafka._plan) RETURNS bigint AS $$
BEGIN
	RETURN kafka._ask_kafka_as(plan.owner, 'SELECT sum(lag) FROM ' || kafka._standing(plan));
END
$$ LANGUAGE plpgsql;

-- The letters are parsed from their own bytes, since Kafka may have let them go.
CREATE FUNCTION kafka._replay(plan kafka._plan) RETURNS kafka._outcome AS $$
DECLARE
	mine text := format('owner OPERATOR(pg_catalog.=) %L AND topic OPERATOR(pg_catalog.=) %L', plan.owner, plan.topic);
	letter kafka._dead_letters;
	letters bigint := 0;
	outcome kafka._outcome;
BEGIN
	plan := kafka._open_reader(kafka._prepare_target(plan), 'keep');
	PERFORM kafka._open_stage(plan);
	FOR letter IN EXECUTE format(
		'SELECT DISTINCT ON ("partition", "offset") * FROM kafka._dead_letters WHERE connector = %L AND %s'
		' ORDER BY "partition", "offset", failed_at DESC', plan.connector, mine)
	LOOP
		PERFORM kafka._fill_stage(plan, format('kafka._decode(NULL::%s, %s, %s, %s, %L, %L, %L)', plan.reader,
			letter."partition", letter."offset", coalesce(letter."timestamp", -1),
			letter.key, letter.value, letter.headers), true);
		letters := letters + 1;
	END LOOP;

	PERFORM kafka._remove('kafka._dead_letters', plan.connector, mine);
	outcome := kafka._apply_stage(plan, true);
	outcome.messages := letters - outcome.dead_letters;
	outcome.dead_letters := 0;
	RETURN outcome;
END
$$ LANGUAGE plpgsql;

CREATE FUNCTION kafka._sink_offsets(plan kafka._plan) RETURNS json AS $$
BEGIN
	RETURN kafka._ask_kafka_as(plan.owner, format(
		'SELECT json_agg(json_build_object('
		' ''partition'', json_build_object(''kafka_topic'', %L::text, ''kafka_partition'', "partition"),'
		' ''offset'', json_build_object(''kafka_offset'', committed_offset)) ORDER BY "partition")'
		' FROM %s WHERE committed_offset IS NOT NULL', plan.topic, kafka._standing(plan)));
END
$$ LANGUAGE plpgsql;

-- NULL, for all entries or for one's offset, means the beginning.
CREATE FUNCTION kafka._set_sink_offsets(plan kafka._plan, entries jsonb) RETURNS void AS $$
DECLARE
	"group" text := format('%L, %L, %L', plan.server, 'connect-' || plan.connector, plan.topic);
	entry jsonb;
	number text;
	"offset" text;
BEGIN
	IF entries IS NULL THEN
		PERFORM kafka._ask_kafka_as(plan.owner, format('SELECT FROM kafka.reset_offsets(%s, ''earliest'')', "group"));
	END IF;
	FOR entry IN SELECT jsonb_array_elements(entries) LOOP
		number := entry#>>'{partition,kafka_partition}';
		"offset" := entry#>>'{offset,kafka_offset}';
		PERFORM kafka._require(entry#>>'{partition,kafka_topic}' = plan.topic, 'kafka_topic',
							   format('must be "%s"', plan.topic));
		PERFORM kafka._require(number ~ '^[0-9]{1,9}$', 'kafka_partition', 'must be a whole number');
		PERFORM kafka._require("offset" ~ '^[0-9]{1,18}$' OR entry->'offset' = 'null', 'kafka_offset',
							   'must be a whole number');
		"offset" := coalesce("offset", kafka._ask_kafka_as(plan.owner, format(
			'SELECT low_watermark FROM %s WHERE "partition" = %s', kafka._standing(plan), number)), '0');
		PERFORM kafka._ask_kafka_as(plan.owner, format('SELECT kafka.set_offset(%s, %s, %s)', "group", number, "offset"));
	END LOOP;
END
$$ LANGUAGE plpgsql;
