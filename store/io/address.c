#include "io/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

static bool port_parse(const char *text, in_port_t *port)
{
	unsigned long number = strtoul(text, NULL, 10);
	*port = htons((uint16_t)number);
	return strspn(text, "0123456789") == strlen(text) && number >= 1 && number <= UINT16_MAX;
}

static bool host_and_port_parse(const char *text, struct address *address)
{
	char host[IO_ADDRESS_BYTES];
	if (!text_copy(host, sizeof(host), text))
		return false;

	char *colon = strrchr(host, ':');
	*colon = '\0';
	if (host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		address->ipv6.sin6_family = AF_INET6;
		address->size_bytes = sizeof(address->ipv6);
		return inet_pton(AF_INET6, host + 1, &address->ipv6.sin6_addr) == 1 &&
		       port_parse(colon + 1, &address->ipv6.sin6_port);
	}
	address->ipv4.sin_family = AF_INET;
	address->size_bytes = sizeof(address->ipv4);
	return inet_pton(AF_INET, host, &address->ipv4.sin_addr) == 1 &&
	       port_parse(colon + 1, &address->ipv4.sin_port);
}

enum status address_parse(const char *text, struct address *address, struct error *error)
{
	memset(address, 0, sizeof(*address));
	if (strchr(text, ':') != NULL && strchr(text, '/') == NULL) {
		if (host_and_port_parse(text, address))
			return STATUS_OK;
		return error_set(error, STATUS_INVALID,
				 "\"%.100s\" is not a numeric address with a port from 1 to 65535. "
				 "Write it like 192.0.2.1:7400 or [2001:db8::1]:7400",
				 text);
	}

	address->local.sun_family = AF_UNIX;
	address->size_bytes = sizeof(address->local);
	if (text[0] == '\0')
		return error_set(error, STATUS_INVALID, "the socket's path is empty");
	if (!text_copy(address->local.sun_path, sizeof(address->local.sun_path), text))
		return error_set(
			error, STATUS_INVALID,
			"socket path %.200s is longer than the %zu bytes that Linux allows. "
			"Choose a shorter one",
			text, sizeof(address->local.sun_path) - 1);
	return STATUS_OK;
}

bool address_is_wildcard(const struct address *address)
{
	if (address->any.sa_family == AF_INET6)
		return bytes_are_zero(&address->ipv6.sin6_addr, sizeof(address->ipv6.sin6_addr));
	return address->any.sa_family == AF_INET && address->ipv4.sin_addr.s_addr == INADDR_ANY;
}

void address_format(const struct address *address, char text[static IO_ADDRESS_BYTES])
{
	char host[INET6_ADDRSTRLEN] = "";

	if (address->any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &address->ipv6.sin6_addr, host, sizeof(host));
		snprintf(text, IO_ADDRESS_BYTES, "[%s]:%u", host, ntohs(address->ipv6.sin6_port));
	} else {
		inet_ntop(AF_INET, &address->ipv4.sin_addr, host, sizeof(host));
		snprintf(text, IO_ADDRESS_BYTES, "%s:%u", host, ntohs(address->ipv4.sin_port));
	}
}
