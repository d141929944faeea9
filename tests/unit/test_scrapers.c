/* SPDX-License-Identifier: MIT */
#include <netinet/in.h>
#include <sys/socket.h>

#include "exporter/base/clock.h"
#include "exporter/http/scrapers.h"
#include "tests/unit/unit.h"

#define AT(seconds) ((1000 + (seconds)) * NS_PER_SECOND)

struct client {
    int sockets[2];
    struct request request;
};

static struct scrapers scrapers;

static struct client connect_as(const char *sender)
{
    struct client client;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, client.sockets), 0);
    client.request =
        (struct request){.method = "GET", .sender = sender, .is_scrape = true, .socket = client.sockets[0]};
    return client;
}

/* The proxy's address is 127.0.0.`host`. */
static struct client connect_through_proxy(const char *sender, uint32_t host)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK - 1 + host)}};
    struct client client = {.sockets = {socket(AF_INET, SOCK_STREAM, 0), socket(AF_INET, SOCK_STREAM, 0)}};

    assert_int_equal(bind(client.sockets[1], (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(client.sockets[1], 1), 0);
    assert_int_equal(getsockname(client.sockets[1], (struct sockaddr *)&address, &(socklen_t){sizeof(address)}), 0);
    assert_int_equal(connect(client.sockets[0], (struct sockaddr *)&address, sizeof(address)), 0);
    client.request = (struct request){.method = "GET",
                                      .sender = sender,
                                      .is_scrape = true,
                                      .is_proxied = true,
                                      .names_client = true,
                                      .socket = client.sockets[0]};
    return client;
}

static void hang_up(const struct client *client)
{
    close(client->sockets[0]);
    close(client->sockets[1]);
}

static enum showing scrape(const struct client *client, uint64_t second, struct lifetime life)
{
    struct viewer viewer = scrapers_visit(&scrapers, &client->request, 1, AT(second));

    return lifetime_showing(&life, &viewer);
}

TEST(each_of_two_like_servers_gets_a_zero_and_then_the_final_value)
{
    struct client servers[] = {connect_as("Prometheus"), connect_as("Prometheus")}, curl = connect_as("curl");
    const struct lifetime job = {.born_ns = AT(210), .ended_ns = AT(216)};

    scrapers_init(&scrapers, AT(0));
    curl.request.is_scrape = false;
    for (size_t i = 0; i < 2; i++)
        scrape(&servers[i], 200 + i, job);
    assert_int_equal(scrape(&curl, 212, (struct lifetime){job.born_ns}), SHOW_CURRENT);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(scrape(&servers[i], 260 + i, job), SHOW_ZERO);
        assert_int_equal(scrape(&servers[i], 320 + i, job), SHOW_CURRENT);
        assert_int_equal(scrape(&servers[i], 380 + i, job), SHOW_NOTHING);
    }
}

TEST(a_server_that_reconnects_gets_no_second_zero)
{
    struct client before = connect_as("Prometheus"), after = connect_as("Prometheus");
    const struct lifetime service = {.born_ns = AT(1)};

    scrapers_init(&scrapers, AT(0));
    assert_int_equal(scrape(&before, 10, service), SHOW_ZERO);
    assert_int_equal(scrape(&before, 25, service), SHOW_CURRENT);
    hang_up(&before);
    assert_int_equal(scrape(&after, 40, service), SHOW_CURRENT);
}

TEST(a_server_that_comes_back_from_a_new_address_gets_no_second_zero)
{
    struct client before = connect_as("10.0.0.1"), after = connect_as("10.0.0.2");
    const struct lifetime service = {.born_ns = AT(1)};

    scrapers_init(&scrapers, AT(0));
    scrape(&before, 10, service);
    scrape(&before, 25, service);
    hang_up(&before);
    assert_int_equal(scrape(&after, 40, service), SHOW_CURRENT);
}

TEST(a_server_that_comes_through_two_proxies_gets_one_zero)
{
    struct client first = connect_through_proxy("10.0.0.1", 1), second = connect_through_proxy("10.0.0.1", 2);
    const struct lifetime service = {.born_ns = AT(1)};

    scrapers_init(&scrapers, AT(0));
    assert_int_equal(scrape(&first, 10, service), SHOW_ZERO);
    assert_int_equal(scrape(&first, 25, service), SHOW_CURRENT);
    assert_int_equal(scrape(&second, 40, service), SHOW_CURRENT);
}

TEST(a_series_that_resumes_starts_from_its_old_total)
{
    struct client server = connect_as("Prometheus");
    const struct lifetime resumed = {.born_ns = AT(1), .resumed_ns = AT(210)};

    scrapers_init(&scrapers, AT(0));
    scrape(&server, 200, resumed);
    assert_int_equal(scrape(&server, 215, resumed), SHOW_RESUMED);
    assert_int_equal(scrape(&server, 230, resumed), SHOW_CURRENT);
}

TEST(scrapers_past_the_cap_are_counted_and_get_true_values)
{
    struct client client = connect_as("");
    const struct lifetime service = {.born_ns = AT(1)};
    char sender[16];

    scrapers_init(&scrapers, AT(0));
    client.request.sender = sender;
    for (int i = 0; i < SCRAPERS_MAX + 3; i++) {
        snprintf(sender, sizeof(sender), "%d", i);
        scrape(&client, 2 + i, service);
    }
    assert_int_equal(scrapers_count_forgotten(&scrapers), 3);
    strcpy(sender, "0");
    assert_int_equal(scrape(&client, 100, service), SHOW_CURRENT);
}

RUN_TESTS(CASE(each_of_two_like_servers_gets_a_zero_and_then_the_final_value),
          CASE(a_server_that_reconnects_gets_no_second_zero),
          CASE(a_server_that_comes_back_from_a_new_address_gets_no_second_zero),
          CASE(a_server_that_comes_through_two_proxies_gets_one_zero),
          CASE(a_series_that_resumes_starts_from_its_old_total),
          CASE(scrapers_past_the_cap_are_counted_and_get_true_values))
