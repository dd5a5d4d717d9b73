/*
 * catalog.h
 *		The table of all options.
 */
#ifndef KAFKA_FDW_CATALOG_H
#define KAFKA_FDW_CATALOG_H

#include "option/option.h"

/* Where an option may stand.  A server and a mapping fill the same struct. */
typedef enum OptionLevel
{
	LEVEL_WRAPPER = 1 << 0,
	LEVEL_SERVER = 1 << 1,
	LEVEL_MAPPING = 1 << 2,
	LEVEL_TABLE = 1 << 3,
	LEVEL_COLUMN = 1 << 4
} OptionLevel;

typedef enum OptionKind
{
	OPTION_TEXT,
	OPTION_INT,
	OPTION_BOOL,
	OPTION_KEYWORD,
	OPTION_GREENPLUM /* the server's own business: checked, but not stored */
} OptionKind;

#define OPTION_REQUIRED 0x01
#define OPTION_SUPERUSER 0x02 /* uses the server's files or identity */
#define OPTION_MAY_BE_EMPTY 0x04
#define OPTION_CSV_ONLY 0x08
#define OPTION_TAKES_BOOL 0x10 /* keywords 0 and 1 are a Boolean, in any spelling */

typedef struct OptionDef
{
	const char *name;
	int levels;
	size_t offset; /* of its field in the level's struct */
	OptionKind kind;
	const char *fallback; /* the default, spelled as a user would */
	int flags;
	int min;											/* OPTION_INT */
	const char *const *keywords;						/* OPTION_KEYWORD */
	void (*check)(const char *name, const char *value); /* OPTION_TEXT */
} OptionDef;

#define TUNING_PREFIX "rdkafka."

/* Both end with a NULL name. */
extern const OptionDef option_catalog[];
extern const char *const tuning_properties[];

extern const OptionDef partitioner_option;

/* parse.c */
extern void set_default_options(OptionLevel level, void *target);
extern List *parse_options(List *options, OptionLevel level, void *target);
extern const OptionDef *option_by_name(const char *name);
extern void require_option(bool condition, const char *message, const char *hint);

/* server.c */
extern void check_server_options(const ServerOptions *server);
extern void check_mapping_options(const ServerOptions *mapping);

/* credential.c */
extern void check_certificate_pem(const char *name, const char *value);
extern void check_key_pem(const char *name, const char *value);
extern void check_extensions(const char *name, const char *value);

/* lookup.c */
extern TableOptions *parse_table_options(List *options);

/* value.c */
extern void check_brokers(const char *name, const char *value);
extern void check_topic(const char *name, const char *value);
extern void check_character(const char *name, const char *value);
extern void check_start_point(const char *name, const char *value);
extern void check_url(const char *name, const char *value);

#endif
