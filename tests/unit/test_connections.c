/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>

#include "exporter/http/connections.h"
#include "tests/unit/unit.h"

#define N_CLIENTS 4

TEST(answers_beyond_the_limit_in_bytes_cost_the_slowest_reader_its_connection)
{
    struct connections connections = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const size_t answer_bytes = CONNECTIONS_BYTES_MAX / (N_CLIENTS - 1);
    struct connection *served[N_CLIENTS];
    int ends[N_CLIENTS][2];

    for (size_t i = 0; i < N_CLIENTS; i++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[i]), 0);
        served[i] = connections_add(&connections, ends[i][0]);
        connections_enter(&connections, served[i], PHASE_HANDLING);
        connections_hold(&connections, served[i], answer_bytes);
        connections_enter(&connections, served[i], PHASE_SENDING);
    }
    assert_int_equal(connections_count_bytes(&connections), (N_CLIENTS - 1) * answer_bytes);
    assert_int_equal(connections_sweep(&connections), 1);
    for (size_t i = 0; i < N_CLIENTS; i++) {
        bool is_closed = read(ends[i][1], &(char){0}, 1) == 0;

        assert_int_equal(is_closed, i == 0);
        connections_remove(&connections, served[i]);
        close(ends[i][0]);
        close(ends[i][1]);
    }
}

RUN_TESTS(CASE(answers_beyond_the_limit_in_bytes_cost_the_slowest_reader_its_connection))
