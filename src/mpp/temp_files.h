/*
 * temp_files.h
 *		Where one of a session's processes leaves files for another on the same segment.
 */
#ifndef KAFKA_FDW_TEMP_FILES_H
#define KAFKA_FDW_TEMP_FILES_H

/* The server empties this folder of such names when it starts. */
#define TEMP_FOLDER "base/pgsql_tmp"
#define TEMP_PREFIX "pgsql_tmp_kafka_fdw."

/*
 * Files with the prefix above are removed after a day.  These last as their
 * process does.
 */
#define PROGRESS_PREFIX "pgsql_tmp_kafka_fdw_progress."

#endif
