/*
 * source.c
 *		Protobuf types from the text of a .proto file.
 *
 * This is no validator: all that does not bear on the wire is passed over.
 */
#include <stdlib.h>

#include "format/protobuf/proto.h"

#define FEATURE_PREFIX "features."

typedef struct Parser
{
	ProtoPool *pool;
	const char *start;
	const char *end;
	Bytes token; /* the next to be taken; empty at the end */
} Parser;

/* The values of each feature, from 1 on */
static const char *const presences[] = {"EXPLICIT", "IMPLICIT", "LEGACY_REQUIRED", NULL};
static const char *const repetitions[] = {"PACKED", "EXPANDED", NULL};
static const char *const packings[] = {"true", "false", NULL};
static const char *const nestings[] = {"LENGTH_PREFIXED", "DELIMITED", NULL};

static bool parse_members(Parser *parser, ProtoType *type, int oneof);

static bool
is_word_character(char c)
{
	return is_digit(c) || c == '_' || c == '.' || (uint8_t) ((c | 0x20) - 'a') < 26;
}

static const char *
skip_space(const char *p, const char *end)
{
	while (p < end)
	{
		const char *close;

		if ((uint8_t) *p <= ' ')
		{
			p++;
			continue;
		}
		if (end - p < 2 || p[0] != '/' || (p[1] != '/' && p[1] != '*'))
			break;
		close = p[1] == '/' ? "\n" : "*/";
		for (p += 2; p < end; p++)
			if ((size_t) (end - p) >= strlen(close) && !memcmp(p, close, strlen(close)))
				break;
		if (p < end)
			p += strlen(close);
	}
	return p;
}

/* A token is a word, a number, a quoted string or one other character. */
static Bytes
take(Parser *parser)
{
	Bytes taken = parser->token;
	const char *end = parser->end;
	const char *start = skip_space(taken.data + taken.len, end);
	const char *p = start + (start < end);

	if (start < end && (*start == '"' || *start == '\''))
	{
		while (p < end && *p != *start)
			p += *p == '\\' && p + 1 < end ? 2 : 1;
		p += p < end;
	}
	else if (start < end && (is_word_character(*start) || *start == '-'))
	{
		while (p < end && is_word_character(*p))
			p++;
	}
	parser->token = bytes_between(start, p);
	return taken;
}

static bool
at(const Parser *parser, const char *token)
{
	return bytes_are(parser->token, token);
}

static bool
accept(Parser *parser, const char *token)
{
	return at(parser, token) && take(parser).len > 0;
}

static bool
unexpected(const Parser *parser)
{
	int line = 1;

	for (const char *p = parser->start; p < parser->token.data; p++)
		line += *p == '\n';
	if (parser->token.len == 0)
		return proto_refuse(parser->pool, "it ends too early");
	return proto_refuse(parser->pool, "unexpected \"%.*s\" on line %d",
						NAME_ARGS(parser->token), line);
}

static bool
expect(Parser *parser, const char *token)
{
	return accept(parser, token) || unexpected(parser);
}

static bool
take_word(Parser *parser, Bytes *word)
{
	if (parser->token.len == 0 || !is_word_character(*parser->token.data))
		return unexpected(parser);
	*word = take(parser);
	return true;
}

static bool
take_number(Parser *parser, int32_t *number)
{
	char text[32] = "";
	char *end = text;
	long long value = 0;

	if (parser->token.len < sizeof(text))
		value = strtoll(memcpy(text, parser->token.data, parser->token.len), &end, 0);
	if (end == text || *end != '\0' || value != (int32_t) value)
		return unexpected(parser);
	*number = (int32_t) value;
	take(parser);
	return true;
}

/* Goes up to the first of the stops that is outside all brackets. */
static bool
skip_to(Parser *parser, const char *stops)
{
	for (size_t depth = 0; parser->token.len > 0; take(parser))
	{
		char c = *parser->token.data;

		if (depth == 0 && strchr(stops, c) != NULL)
			return true;
		if (c == '{' || c == '[' || c == '(')
			depth++;
		else if ((c == '}' || c == ']' || c == ')') && depth-- == 0)
			break;
	}
	return unexpected(parser);
}

static bool
skip_statement(Parser *parser)
{
	return skip_to(parser, ";{") &&
		   (accept(parser, ";") ||
			(accept(parser, "{") && skip_to(parser, "}") && accept(parser, "}")));
}

static int
keyword_number(const Parser *parser, const char *const *keywords)
{
	for (int i = 0; keywords[i] != NULL; i++)
		if (at(parser, keywords[i]))
			return i + 1;
	return 0;
}

/* The next token is the feature's value. */
static void
note_feature(const Parser *parser, Bytes name, ProtoFeatures *features)
{
	if (bytes_are(name, "field_presence"))
		features->presence = keyword_number(parser, presences);
	else if (bytes_are(name, "repeated_field_encoding"))
		features->repetition = keyword_number(parser, repetitions);
	else if (bytes_are(name, "message_encoding"))
		features->nesting = keyword_number(parser, nestings);
}

/* Parses "name: VALUE ... }", which is how Confluent's registry prints features. */
static bool
parse_features(Parser *parser, ProtoFeatures *features)
{
	for (size_t depth = 1; depth > 0 && parser->token.len > 0;)
	{
		Bytes token = take(parser);

		depth += bytes_are(token, "{");
		depth -= bytes_are(token, "}");
		if (depth == 1 && accept(parser, ":"))
			note_feature(parser, token, features);
	}
	return skip_to(parser, ",;]");
}

static bool
parse_option(Parser *parser, ProtoFeatures *features, bool *map_entry)
{
	Bytes name = parser->token;

	if (!skip_to(parser, "=") || !expect(parser, "="))
		return false;
	if (bytes_are(name, "features") && accept(parser, "{"))
		return parse_features(parser, features);
	if (bytes_begin_with(name, FEATURE_PREFIX))
		note_feature(
			parser,
			bytes_between(name.data + strlen(FEATURE_PREFIX), name.data + name.len),
			features);
	else if (bytes_are(name, "packed"))
		features->repetition = keyword_number(parser, packings);
	else if (bytes_are(name, "map_entry") && map_entry != NULL)
		*map_entry = at(parser, "true");
	return skip_to(parser, ",;]");
}

/* Parses "name = number [options]". */
static bool
parse_assignment(Parser *parser, ProtoField *field)
{
	if (!take_word(parser, &field->name) || !expect(parser, "=") ||
		!take_number(parser, &field->number))
		return false;
	if (!accept(parser, "["))
		return true;
	do
	{
		if (!parse_option(parser, &field->features, NULL))
			return false;
	} while (accept(parser, ","));
	return expect(parser, "]");
}

static bool
parse_type_name(Parser *parser, ProtoField *field)
{
	Bytes name = parser->token;

	if (!take_word(parser, &field->type_name))
		return false;
	for (int kind = 0; kind < PROTO_KINDS; kind++)
		if (bytes_are(name, proto_kinds[kind].name))
			field->kind = (ProtoKind) kind;
	return true;
}

static bool
parse_definition(Parser *parser, const ProtoType *parent, Bytes name, bool is_enum)
{
	ProtoType *type = proto_add_type(parser->pool, parent, name);

	if (type == NULL)
		return false;
	type->is_enum = is_enum;
	type->is_indexed = !is_enum;
	return expect(parser, "{") && parse_members(parser, type, 0);
}

static bool
parse_map(Parser *parser, const ProtoType *owner, ProtoField *field)
{
	ProtoField key = {.name = bytes_of("key"), .number = 1};
	ProtoField value = {.name = bytes_of("value"), .number = 2};
	ByteBuf name = {.arena = parser->pool->arena};
	ProtoType *entry;

	if (!parse_type_name(parser, &key) || !expect(parser, ",") ||
		!parse_type_name(parser, &value) || !expect(parser, ">") ||
		!parse_assignment(parser, field))
		return false;

	/* The entries' type must hide no other, and no other's name has brackets. */
	buf_add(&name, field->name.data, field->name.len);
	buf_add_string(&name, "[]");
	field->type_name = buf_bytes(&name);
	field->repeated = true;
	if ((entry = proto_add_type(parser->pool, owner, field->type_name)) == NULL)
		return false;
	entry->is_map_entry = true;
	proto_add_field(entry, &key);
	proto_add_field(entry, &value);
	return expect(parser, ";");
}

/* A group defines a message, and a field of that name in lower case. */
static bool
parse_group(Parser *parser, const ProtoType *owner, ProtoField *field)
{
	ByteBuf name = {.arena = parser->pool->arena};

	for (size_t i = 0; i < field->name.len; i++)
	{
		char c = field->name.data[i];

		buf_add_char(&name, (char) (c >= 'A' && c <= 'Z' ? c | 0x20 : c));
	}
	field->kind = PROTO_GROUP;
	field->type_name = field->name;
	field->name = buf_bytes(&name);
	return parse_definition(parser, owner, field->type_name, false);
}

/*
 * Confluent's registry prints "optional" before each single field of an edition's
 * file, so that word gives way to a presence that the file has set.
 */
static bool
parse_label_and_type(Parser *parser, ProtoField *field)
{
	if (accept(parser, "repeated"))
		field->repeated = true;
	else if (accept(parser, "required"))
		field->features.presence = PRESENCE_REQUIRED;
	else if (accept(parser, "optional") &&
			 parser->pool->last_file->features.presence == 0)
		field->features.presence = PRESENCE_EXPLICIT;
	return parse_type_name(parser, field);
}

static bool
parse_field(Parser *parser, ProtoType *type, int oneof)
{
	ProtoField field = {.oneof = oneof, .type_name = bytes_of("")};
	bool ok;

	if (!type->is_enum && !parse_label_and_type(parser, &field))
		return false;
	if (bytes_are(field.type_name, "map") && accept(parser, "<"))
		ok = parse_map(parser, type, &field);
	else
		ok = parse_assignment(parser, &field) &&
			 (at(parser, "{") && bytes_are(field.type_name, "group")
				  ? parse_group(parser, type, &field)
				  : expect(parser, ";"));
	if (ok && field.repeated && oneof > 0)
		return proto_refuse(parser->pool, "a field of a oneof is repeated");
	proto_add_field(type, &field);
	return ok;
}

/* Parses what may stand in a file as well as in a type; sets *ok if it is such. */
static bool
parse_common(Parser *parser, ProtoType *owner, bool *ok)
{
	bool is_enum;
	Bytes name = {0};

	if (!owner->is_enum && (at(parser, "export") || at(parser, "local")))
		take(parser);
	is_enum = at(parser, "enum");
	if (!owner->is_enum && (accept(parser, "message") || accept(parser, "enum")))
		*ok = take_word(parser, &name) && parse_definition(parser, owner, name, is_enum);
	else if (accept(parser, "option"))
		*ok = parse_option(parser, &owner->features, &owner->is_map_entry) &&
			  expect(parser, ";");
	else if (at(parser, ";") || at(parser, "reserved") || at(parser, "extensions") ||
			 at(parser, "extend"))
		*ok = skip_statement(parser);
	else
		return false;
	return true;
}

/* Parses up to and including a closing brace. */
static bool
parse_members(Parser *parser, ProtoType *type, int oneof)
{
	bool ok = true;
	Bytes name;

	while (ok && !accept(parser, "}"))
	{
		if (oneof == 0 && !type->is_enum && accept(parser, "oneof"))
			ok = take_word(parser, &name) && expect(parser, "{") &&
				 parse_members(parser, type, type->noneofs + 1);
		else if (!parse_common(parser, type, &ok))
			ok = parse_field(parser, type, oneof);
	}
	return ok;
}

/* Takes a statement that has a keyword first and its value last. */
static bool
parse_setting(Parser *parser, Bytes *value)
{
	take(parser);
	accept(parser, "=");
	*value = take(parser);
	return expect(parser, ";");
}

/* The package is also that of the types which the file has defined before it. */
static bool
parse_package(Parser *parser, ProtoType *file)
{
	if (file->name.len > 0)
		return unexpected(parser);
	if (!parse_setting(parser, &file->name))
		return false;
	for (ProtoType *type = file->next; type != NULL; type = type->next)
	{
		type->name = qualify_name(file->name, type->name, parser->pool->arena);
		if (type->name.len > SCHEMA_MAX_NAME_LENGTH)
			return proto_refuse(parser->pool, "a name has more than %d bytes",
								SCHEMA_MAX_NAME_LENGTH);
	}
	return true;
}

bool
proto_add_source(ProtoPool *pool, Bytes text)
{
	Parser parser = {pool, text.data, text.data + text.len, {text.data, 0}};
	ProtoType *file = proto_add_type(pool, NULL, bytes_of(""));
	Bytes syntax = bytes_of("''");
	bool ok = file != NULL;

	take(&parser);
	while (ok && parser.token.len > 0)
	{
		if (at(&parser, "syntax") || at(&parser, "edition"))
			ok = parse_setting(&parser, &syntax) &&
				 (syntax.len >= 2 || unexpected(&parser));
		else if (at(&parser, "package"))
			ok = parse_package(&parser, file);
		else if (at(&parser, "import") || at(&parser, "service"))
			ok = skip_statement(&parser);
		else if (!parse_common(&parser, file, &ok))
			ok = unexpected(&parser);
	}
	if (ok)
		proto_set_syntax(file, (Bytes){syntax.data + 1, syntax.len - 2});
	return ok;
}
