#include "net/address.h"

#include <netinet/in.h>
#include <string.h>

#include "base/str.h"

typedef struct {
    uint8_t prefix[12];
    unsigned bits;
} range_t;

/* IANA's special-purpose address registries. */
static const range_t special_ipv4[] = {
    {{0}, 8},                 /* this network */
    {{10}, 8},                /* private */
    {{100, 64}, 10},          /* carriers' NAT */
    {{127}, 8},               /* loopback */
    {{168, 63, 129, 16}, 32}, /* Azure's host agent, which looks public */
    {{169, 254}, 16},         /* link-local */
    {{172, 16}, 12},          /* private */
    {{192, 0, 0}, 24},        /* protocol assignments */
    {{192, 0, 2}, 24},        /* documentation */
    {{192, 88, 99}, 24},      /* 6to4 relays */
    {{192, 168}, 16},         /* private */
    {{198, 18}, 15},          /* benchmarks */
    {{198, 51, 100}, 24},     /* documentation */
    {{203, 0, 113}, 24},      /* documentation */
    {{224}, 3},               /* multicast, reserved and broadcast */
};

static const range_t global_ipv6 = {{0x20}, 3};

static const range_t special_ipv6[] = {
    {{0x20, 0x01}, 23},             /* protocol assignments, with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32}, /* documentation */
    {{0x20, 0x02}, 16},             /* 6to4 */
    {{0x3f, 0xff}, 20},             /* documentation */
};

/* These end in an IPv4 address, which is what counts. */
static const range_t wrapped_ipv4[] = {
    {{[10] = 0xff, 0xff}, 96},      /* mapped */
    {{0x00, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
};

static bool
is_within(const uint8_t *address, const range_t *ranges, size_t count)
{
    for (const range_t *range = ranges; range < ranges + count; range++) {
        size_t whole = range->bits / 8;
        unsigned rest = range->bits % 8;

        if (memcmp(address, range->prefix, whole) == 0
            && (rest == 0
                || (address[whole] ^ range->prefix[whole]) >> (8 - rest) == 0))
        {
            return true;
        }
    }

    return false;
}

static bool
is_public_ipv4(const uint8_t *bytes)
{
    return !is_within(bytes, special_ipv4, MCE_COUNT(special_ipv4));
}

bool
mce_address_is_public(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *ipv4 = (const struct sockaddr_in *) address;

        return is_public_ipv4((const uint8_t *) &ipv4->sin_addr);
    }

    if (address->sa_family != AF_INET6) {
        return false;
    }

    const uint8_t *bytes =
        ((const struct sockaddr_in6 *) address)->sin6_addr.s6_addr;

    if (is_within(bytes, wrapped_ipv4, MCE_COUNT(wrapped_ipv4))) {
        return is_public_ipv4(bytes + 12);
    }

    return is_within(bytes, &global_ipv6, 1)
           && !is_within(bytes, special_ipv6, MCE_COUNT(special_ipv6));
}
