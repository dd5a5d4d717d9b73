/*
 * origin.h
 *		What a value in a plan is computed from, and which tests of it are safe.
 *
 * Here "offset" covers __partition too, unless the two are named.
 */
#ifndef KAFKA_FDW_ORIGIN_H
#define KAFKA_FDW_ORIGIN_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

/* What becomes of a value's row when it is compared with those of another relation. */
typedef enum Match
{
	MATCH_JOIN,	   /* kept with each that matches */
	MATCH_LOOK_UP, /* the same, but the join was surely not written as IN or EXISTS */
	MATCH_NOT_EXISTS,
	MATCH_NOT_IN,
	MATCH_IN
} Match;

/* Its sets are shared, and never changed. */
typedef struct Origin
{
	Bitmapset *relations; /* the plan's sources of rows, numbered as they are met */
	Bitmapset *scans;	  /* the Kafka scans among or beneath those */
	Bitmapset *offsets;	  /* the scans whose offsets it depends on */
	bool has_offset;	  /* __offset itself is among those */
	Bitmapset *times;	  /* the scans whose __timestamp it shows, compared with no row */
	bool has_key;		  /* some column of it is neither an offset nor __topic */
	bool is_tested;		  /* it hides the result of an unsafe test of those offsets */
	bool is_per_key;	  /* it is taken from other rows with its row's key */
	bool may_meet_subquery_test;
	Match match;
} Origin;

/* Sets of relations whose rows are joined to those about the same thing. */
typedef struct Matched
{
	List *by_key;	 /* those that share a relation are merged */
	List *by_offset; /* never merged: what joins a list of offsets knows no key */
} Matched;

extern Bitmapset *set_union(Bitmapset *a, Bitmapset *b);
extern Origin origin_merge(Origin a, Origin b);
extern Origin origin_of_test(Bitmapset *offsets);
extern Origin origin_without_offsets(Origin origin);
extern Origin origin_of_operator(Matched *matched, const char *name, Origin left,
								 Origin right);

#endif
