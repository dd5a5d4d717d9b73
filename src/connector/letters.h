/*
 * letters.h
 *		Dead letters: setting staged messages aside, and staging them again.
 */
#ifndef KAFKA_FDW_LETTERS_H
#define KAFKA_FDW_LETTERS_H

#include "connector/decode.h"
#include "connector/refusal.h"

extern int64 keep_dead_letters(const Connector *connector, const char *topic,
							   const List *refusals, bool is_replay);
extern List *dead_letter_topics(const Connector *connector);
extern char *describe_new_letter(const Connector *connector, const char *topic);
extern StageResult stage_dead_letters(const Connector *connector,
									  const StageRequest *request);

#endif
