/*
 * report.h
 *		Carries reports from readers in other processes to the session's backend.
 */
#ifndef KAFKA_FDW_REPORT_H
#define KAFKA_FDW_REPORT_H

/* Names a scan across the cluster, and across restarts. */
typedef struct ScanId
{
	int64 session_start;
	int32 session_pid;
	uint32 serial;
} ScanId;

extern ScanId new_scan_id(void);
extern void write_report(const ScanId *id, const void *report, size_t size);
extern bytea *take_reports(const ScanId *id, uint32 oldest_wanted);

#endif
