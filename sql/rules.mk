# Joins the files under sql/ into the installation script and the upgrade script.

# What both scripts make, in this order. An upgrade first moves the old private objects away.
SQL_COMMON = schema/connector_tables code/functions code/batch code/source code/status code/worker \
	schema/functions schema/create_topic schema/publish schema/connectors schema/connector_views code/metrics code/rest \
	code/progress schema/progress

SQL_INSTALL = begin schema/wrapper code/cluster schema/positions schema/connector_serial \
	$(SQL_COMMON) schema/comments code/privileges schema/grants
SQL_UPGRADE = begin upgrade/1.0.0-before code/cluster \
	$(SQL_COMMON) upgrade/1.0.0-after schema/comments code/privileges upgrade/1.0.0-grants

kafka_fdw--$(EXTVERSION).sql: $(SQL_INSTALL:%=$(TOP)/sql/%.sql)
kafka_fdw--1.0.0--$(EXTVERSION).sql: $(SQL_UPGRADE:%=$(TOP)/sql/%.sql)

$(DATA_built): $(TOP)/sql/rules.mk
	awk 'FNR == 1 && NR > 1 { print "" } { print }' $(filter %.sql,$^) >$@
