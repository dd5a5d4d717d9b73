/*
 * proposal.h
 *		The table that infer_table proposes, on its way from an Inference to DDL.
 */
#ifndef KAFKA_FDW_PROPOSAL_H
#define KAFKA_FDW_PROPOSAL_H

#include "functions/infer.h"

typedef struct ProposedColumn
{
	const char *name;
	const char *type; /* as SQL spells it */
	const char *path; /* these four are options, or NULL */
	const char *decode;
	const char *null_if;
	const char *time_format;
	const Variant *member; /* of the row's outline, if the column is one's */
	bool is_nested;		   /* it has a field of an object that has a column too */
} ProposedColumn;

typedef struct Proposal
{
	const ServerOptions *server;
	const char *topic;
	Inference *inference;
	List *payload; /* ProposedColumns */
	Arena *arena;
} Proposal;

/* proposal.c */
extern Proposal *propose_table(const ServerOptions *server, const char *topic,
							   Inference *inference);

/* Adds a payload column, under another name if no column can have this one. */
extern ProposedColumn *propose_column(Proposal *proposal, Bytes name, const char *type);

/* Appends a step to a path. */
extern void add_path_step(ByteBuf *path, Bytes key);

/* These return DefElems. */
extern List *proposed_table_options(const Proposal *proposal);
extern List *proposed_column_options(const ProposedColumn *column);

/* The payload's and the system's ProposedColumns. */
extern List *proposed_columns(const Proposal *proposal);

extern char *write_ddl(const Proposal *proposal);

/* proposal_values.c; the lists here and below are of Message pointers */
extern void refine_by_values(Proposal *proposal, const List *messages);

/* proposal_trial.c */
typedef void (*ValueVisitor)(int column, const Variant *value, void *arg);

/* Shows what each row of the good messages has for each payload column. */
extern void visit_values(const Proposal *proposal, const List *messages,
						 ValueVisitor visit, void *arg);

/* Changes the table until it reads the messages, or keeps those that it cannot. */
extern void fit_to_messages(Proposal *proposal, const List *messages);

#endif
