/*
 * debug_log.h
 *		Brings the lines that "rdkafka.debug" asks for to the server's log.
 */
#ifndef KAFKA_FDW_DEBUG_LOG_H
#define KAFKA_FDW_DEBUG_LOG_H

#include <librdkafka/rdkafka.h>

extern void debug_log_attach(rd_kafka_conf_t *conf);

/* Logs the lines that have come so far, from any client.  Never fails. */
extern void debug_log_flush(void);

#endif
