/*
 * greenplum.h
 *		One spelling for what differs between Greenplum 6 and its successors.
 */
#ifndef KAFKA_FDW_COMPAT_GREENPLUM_H
#define KAFKA_FDW_COMPAT_GREENPLUM_H

#if PG_VERSION_NUM >= 120000
#define walk_plan(node, walker, context) plan_tree_walker(node, walker, context, true)
#define slice_size(slice) list_length((slice)->segments)
#define count_slices(table) ((table)->numSlices)
#else
#define walk_plan(node, walker, context) plan_tree_walker(node, walker, context)
#define slice_size(slice) ((slice)->gangSize)
#define count_slices(table) list_length((table)->slices)
#endif

#endif
