/* The addresses of socket.h, from text and back. No name is ever looked up, since that blocks. */
#pragma once

#include "io/socket.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
	};
	socklen_t size_bytes;
};

/* Text with a colon and no slash has to be HOST:PORT; any other is a path. */
enum status address_parse(const char *text, struct address *address, struct error *error);
/* 0.0.0.0 or [::] */
bool address_is_wildcard(const struct address *address);
/* Of an IPv4 or IPv6 address. */
void address_format(const struct address *address, char text[static IO_ADDRESS_BYTES]);
