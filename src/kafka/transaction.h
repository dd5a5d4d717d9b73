/*
 * transaction.h
 *		This process's open Kafka transactions.
 */
#ifndef KAFKA_FDW_KAFKA_TRANSACTION_H
#define KAFKA_FDW_KAFKA_TRANSACTION_H

#include "kafka/client.h"

extern Client *transaction_client(const ServerOptions *server, const TableOptions *table);
extern void transaction_begin(Client *client, const ServerOptions *server);
extern bool transactions_are_open(void);
extern void transactions_commit(void);
extern void transactions_abort(void);

#endif
