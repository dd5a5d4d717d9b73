/*
 * statements.h
 *		The SQL by which a sink applies staged rows to its table.
 *
 * These only build text.  It is run along the owner's search path, which supplies
 * the = of a key's type; our own functions name their schema.  In all of it "t" is the
 * table, and "s" is from the stage.
 */
#ifndef KAFKA_FDW_STATEMENTS_H
#define KAFKA_FDW_STATEMENTS_H

#include "connector/mapping.h"
#include "connector/outcome.h"

static inline bool
saves_mapped_rows(const Target *target)
{
	return target->source != target->pair && target->keys != NIL;
}

/* statements.c */
extern char *stage_from(const Target *target, MessageRange range);
extern char *mapped_rows_sql(const Target *target, MessageRange range);
extern char *changes_from(const Target *target, MessageRange range, const char *alias);
extern Oid find_rounding_type(const Target *target, const char *name, int32 *typmod);
extern bool needs_cast(const Target *target, const char *name);
extern char *rounding_type(const Target *target, const char *name);
extern char *cast_column(const Target *target, const char *name);
extern char *same_key(const Target *target);
extern char *message_ids_sql(const char *from);
extern char *insert_sql(const Target *target, MessageRange range);
extern char *applied_rows_sql(const Target *target);
extern char *last_truncate_sql(const Target *target, MessageRange range);
extern char *truncate_sql(const Target *target);

/* check_statements.c */

/* What follows a row's id and ordinal.  Then come the table's checked columns. */
typedef enum CheckedColumn
{
	CHECKED_IS_NEWEST = STAGE_ORDINAL + 1, /* it begins a key's changes */
	CHECKED_IS_WHOLE,					   /* it gives all that would be written */
	CHECKED_IS_STORED,					   /* the table has its key */
	CHECKED_COLUMNS
} CheckedColumn;

extern bool is_checked_column(const Target *target, const char *name);
extern char *checked_rows_sql(const Target *target);
extern char *empty_insert_sql(const Target *target);

/* upsert_statements.c: what is looked up first */

typedef enum SurveyColumn
{
	SURVEY_LACKS_KEY,
	SURVEY_LACKS_VERSION,
	SURVEY_HAS_DELETES,
	SURVEY_HAS_SPLIT_KEY,
	SURVEY_NEEDS_HISTORY, /* some row takes more than its key's last message */
	SURVEY_KEYS,
	SURVEY_ROWS /* the keys whose last message is a row */
} SurveyColumn;

extern List *written_columns(const Target *target);
extern char *are_distinct_rows_sql(const Target *target, MessageRange range);
extern char *survey_sql(const Target *target, MessageRange range);
extern char *history_sql(const Target *target, MessageRange range);
extern char *lock_rows_sql(const Target *target, MessageRange range);
extern char *stored_keys_sql(const Target *target, MessageRange range);

/* What writes.  With no Outcome, each key's last message is all that counts. */
extern char *delete_sql(const Target *target, MessageRange range, const char *ordinals);
extern char *change_keys_sql(const Target *target, MessageRange range,
							 const Outcome *outcome);
extern char *copy_rows_sql(const Target *target, MessageRange range,
						   const Outcome *outcome);
extern char *update_sql(const Target *target, MessageRange range, const Outcome *outcome);
extern char *insert_new_sql(const Target *target, MessageRange range,
							const Outcome *outcome);
extern char *on_conflict_sql(const Target *target, MessageRange range, bool are_distinct);

/* A row *moves* when a column changes that fixes its partition. */
extern char *insert_moved_sql(const Target *target, MessageRange range,
							  const Outcome *outcome);
extern char *delete_moved_sql(const Target *target, MessageRange range,
							  const Outcome *outcome);

/* What has been written, for after.batch */
extern char *written_keys_sql(const Target *target, MessageRange range,
							  const Outcome *outcome);
extern char *written_rows_sql(const Target *target);

#endif
