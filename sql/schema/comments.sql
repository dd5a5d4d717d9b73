-- What psql's \df+ and \d+ say of the public objects.

COMMENT ON SCHEMA kafka IS 'functions and views of the extension kafka_fdw';
COMMENT ON FOREIGN DATA WRAPPER kafka_fdw IS 'reads and writes Kafka topics as foreign tables';

COMMENT ON FUNCTION kafka.version() IS 'version of the loaded kafka_fdw library';
COMMENT ON FUNCTION kafka.librdkafka_version() IS 'version of the loaded librdkafka';
COMMENT ON FUNCTION kafka.check(text) IS 'test that every database host can log in to the brokers and the registry';
COMMENT ON FUNCTION kafka.topic_info(text) IS 'partitions of every topic, with their leaders and replica counts';
COMMENT ON FUNCTION kafka.consumer_groups(text) IS 'consumer groups, their members and assigned partitions';
COMMENT ON FUNCTION kafka.peek(text, text, integer) IS 'last messages of a topic, undecoded';
COMMENT ON FUNCTION kafka.infer_table(text, text) IS 'CREATE FOREIGN TABLE statement for a topic, from its schemas or a sample';
COMMENT ON FUNCTION kafka.create_topic(text, text, integer, integer, jsonb) IS 'create a topic; false if it exists';
COMMENT ON FUNCTION kafka.publish(regclass, text) IS 'send the rows of a query to a topic, in order for each key';

COMMENT ON FUNCTION kafka.consumer_lag(text, text, text) IS 'position and lag of a consumer group in each partition';
COMMENT ON FUNCTION kafka.offsets_info(text, text, text) IS 'position, lag and both watermarks of each partition';
COMMENT ON FUNCTION kafka.time_lag(text, text, text) IS 'age of the oldest unread message in each partition';
COMMENT ON FUNCTION kafka.set_offset(text, text, text, integer, bigint) IS 'set the position of a consumer group in one partition';
COMMENT ON FUNCTION kafka.reset_offsets(text, text, text, text) IS 'move a consumer group to earliest, latest or a timestamp';

COMMENT ON FUNCTION kafka.create_connector(text, jsonb) IS 'create a sink or a source, owned by the current role';
COMMENT ON FUNCTION kafka.validate_connector(jsonb) IS 'problems of a configuration, by key; {} if there are none';
COMMENT ON FUNCTION kafka.alter_connector(text, jsonb) IS 'replace the whole configuration of a connector';
COMMENT ON FUNCTION kafka.drop_connector(text) IS 'remove a connector; the position and dead letters of a sink stay';
COMMENT ON FUNCTION kafka.pause_connector(text) IS 'suspend the batches of a connector; its lag is still checked';
COMMENT ON FUNCTION kafka.resume_connector(text) IS 'resume a paused or stopped connector';
COMMENT ON FUNCTION kafka.stop_connector(text) IS 'end the tasks of a connector, so that its offsets can be set';
COMMENT ON FUNCTION kafka.restart_connector(text, integer) IS 'clear the failure of a connector, or of one task';
COMMENT ON FUNCTION kafka.connector_offsets(text) IS 'offsets of a connector, in the JSON of Kafka Connect';
COMMENT ON FUNCTION kafka.set_connector_offsets(text, jsonb) IS 'set the offsets of a stopped connector; NULL is the beginning';
COMMENT ON FUNCTION kafka.run_connector(text) IS 'run one batch in this transaction, and return its number of messages';
COMMENT ON FUNCTION kafka.explain_connector(text) IS 'statements that a batch of a connector would run';
COMMENT ON FUNCTION kafka.replay_dead_letters(text) IS 'apply the dead letters of a sink again, and return how many went through';

COMMENT ON TABLE kafka.positions IS 'next offset to read in each partition, for sinks and offset_storage ''table''';
COMMENT ON VIEW kafka.progress IS 'running scans and writes of Kafka topics';
COMMENT ON VIEW kafka.connector_settings IS 'configuration keys of sinks and sources';
COMMENT ON VIEW kafka.connector_status IS 'state, lag, totals and configuration of each connector that you may manage';
COMMENT ON VIEW kafka.all_connectors IS 'state, lag and totals of the connectors of every role; must be granted';
COMMENT ON VIEW kafka.connector_tasks IS 'state and worker of each task';
COMMENT ON VIEW kafka.connector_topics IS 'table, state and lag of each topic of a sink';
COMMENT ON VIEW kafka.connector_runs IS 'last 1000 batches and errors of each connector';
COMMENT ON VIEW kafka.dead_letters IS 'messages that sinks have set aside, with the reasons; DELETE discards them';
