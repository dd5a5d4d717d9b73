-- Who may use the public views.  An upgrade leaves these grants as it finds them.

GRANT SELECT ON kafka.connector_settings, kafka.connector_status, kafka.connector_tasks, kafka.connector_runs TO PUBLIC;
GRANT SELECT, DELETE ON kafka.dead_letters TO PUBLIC;
