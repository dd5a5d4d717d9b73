/*
 * stage_index.h
 *		Finds some messages' rows in the stage, without reading the others.
 *
 * A stage gets its index once the table has refused a row.  Messages that the index
 * leaves out are no longer among the staged rows.
 */
#ifndef KAFKA_FDW_STAGE_INDEX_H
#define KAFKA_FDW_STAGE_INDEX_H

#include "connector/stage.h"

extern void index_stage(Bytes ids_left_out);

/* For the current role's stage */
extern bool open_stage_index(StageFile *index, const MessageId *first);
extern bool seek_indexed_row(StageFile *index, const MessageId *last, StageFile *rows);

#endif
