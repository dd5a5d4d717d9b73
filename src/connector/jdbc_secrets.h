/*
 * jdbc_secrets.h
 *		The keys of a JDBC sink's configuration that may hold a credential.
 *
 * They say how to reach the database, Kafka or the registry, which is the foreign
 * server's business here, so they are dropped unread.  The worker includes this file too.
 */
#ifndef KAFKA_FDW_JDBC_SECRETS_H
#define KAFKA_FDW_JDBC_SECRETS_H

#include <fnmatch.h>
#include <stddef.h>

#define DEBEZIUM_SINK "io.debezium.connector.jdbc.JdbcSinkConnector"
#define CONFLUENT_SINK "io.confluent.connect.jdbc.JdbcSinkConnector"

static inline bool
is_jdbc_secret(const char *key)
{
	static const char *const patterns[] = {
		"connection.*",
		"jdbc.credentials.*",
		"hibernate.connection.*",
		"hibernate.hikari.*",
		"hibernate.*password*",
		"*.converter.schema.registry.*",
		"*.converter.basic.auth.*",
		"*.converter.bearer.auth.*",
		"*.converter.ssl.*",
		"consumer.override.sasl.*",
		"consumer.override.ssl.*",
		"producer.override.*",
		"admin.override.*",
	};

	for (size_t i = 0; i < sizeof(patterns) / sizeof(patterns[0]); i++)
		if (fnmatch(patterns[i], key, 0) == 0)
			return true;
	return false;
}

#endif
