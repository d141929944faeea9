/*
 * Linked into the ThreadSanitizer build. Clang 14's sanitizer does not know pthread_mutex_clocklock(), so it reports
 * every access under such a lock as a race. This version takes the lock with a call that the sanitizer knows.
 */
#include <pthread.h>
#include <time.h>

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline);

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline)
{
    const long long second_ns = 1000000000;
    struct timespec now, wall;

    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);

    long long wall_ns =
        (wall.tv_sec + deadline->tv_sec - now.tv_sec) * second_ns + wall.tv_nsec + deadline->tv_nsec - now.tv_nsec;
    return pthread_mutex_timedlock(mutex, &(struct timespec){wall_ns / second_ns, wall_ns % second_ns});
}
