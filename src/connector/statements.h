/*
 * statements.h
 *		The SQL by which a sink applies staged rows to its table.
 *
 * These only build text.  It is run along the owner's search path, which supplies
 * the = of a key's type; our own functions name their schema.
 */
#ifndef KAFKA_FDW_STATEMENTS_H
#define KAFKA_FDW_STATEMENTS_H

#include "connector/stage.h"
#include "connector/tables.h"

/* All that a sink's statements for one table are made from. */
typedef struct Target
{
	const TablePair *pair;
	List *keys; /* column names; NIL unless it upserts */
	bool applies_deletes;
	bool is_replay;
} Target;

/* The columns of survey_sql.  One for each of gap_candidates follows. */
typedef enum SurveyColumn
{
	SURVEY_DELETES,
	SURVEY_TRUNCATES,
	SURVEY_KEY_CHANGES,
	SURVEY_LACKS_KEY,
	SURVEY_COLUMNS
} SurveyColumn;

extern char *select_sql(const Target *target, MessageRange range, const List *columns);
extern char *message_ids_sql(const Target *target);
extern char *insert_sql(const Target *target, MessageRange range);

/*
 * Upserts.  A *gap* is a column in which a row has Debezium's placeholder for an
 * unchanged value.
 */
extern List *gap_candidates(const Target *target);
extern char *survey_sql(const Target *target, MessageRange range);
extern char *delete_sql(const Target *target, MessageRange range);
extern char *unfilled_gaps_sql(const Target *target, MessageRange range,
							   const List *gaps);
extern char *update_sql(const Target *target, MessageRange range, const List *gaps);
extern char *insert_new_sql(const Target *target, MessageRange range, const List *gaps);

/* A row *moves* when a column changes that fixes its partition. */
extern char *insert_moved_sql(const Target *target, MessageRange range, const List *gaps);
extern char *delete_moved_sql(const Target *target, MessageRange range, const List *gaps);

/* Changes of key */
extern char *key_changes_sql(const Target *target, MessageRange range);
extern char *delete_new_key_sql(const Target *target, MessageId id);
extern char *change_key_sql(const Target *target, MessageId id);

#endif
