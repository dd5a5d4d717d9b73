/*
 * http.h
 *		One bounded HTTP request, from any thread.
 */
#ifndef KAFKA_FDW_HTTP_H
#define KAFKA_FDW_HTTP_H

#define HTTP_PROBLEM_SIZE 256

/* Only the URL and the two limits are required. */
typedef struct HttpRequest
{
	const char *url; /* http or https; redirects are not followed */
	int timeout_ms;
	size_t max_size; /* of the answer's body */

	const char *body;			/* makes it a POST */
	const char *const *headers; /* "Name: value", up to a NULL */
	const char *username;		/* for Basic authentication */
	const char *password;
	const char *token;		 /* for Bearer authentication; printable ASCII */
	const char *ca_location; /* in place of the system's authorities */
	const char
		*cert_location; /* ours, in PEM; it has the key too, if no other file does */
	const char *key_location;
	const char *key_password;
	bool (*give_up)(void); /* asked 20 times a second; must return */
} HttpRequest;

typedef enum HttpOutcome
{
	HTTP_ANSWERED,
	HTTP_UNREACHABLE, /* this may pass */
	HTTP_UNTRUSTED,	  /* the certificate was rejected */
	HTTP_FAILED
} HttpOutcome;

typedef struct HttpResponse
{
	long status;
	char *body; /* terminated and malloc'd if answered, else NULL */
	size_t length;
	char problem[HTTP_PROBLEM_SIZE]; /* unless answered */
} HttpResponse;

/* Raises no error, and uses nothing of the server's. */
extern HttpOutcome http_request(const HttpRequest *request, HttpResponse *response);

/* Percent-encodes text.  The result is malloc'd, or NULL for want of memory. */
extern char *http_escape(const char *text);

#endif
