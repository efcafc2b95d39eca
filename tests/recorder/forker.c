// forker: forks while another thread holds the lock on the list of libraries, and has the child look up a symbol.
// forker LIBRARY: has a child open it, look up a symbol, and end with no clean-up.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t is_held, has_forked;

static int hold(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    sem_post(&is_held);
    sem_wait(&has_forked);
    return 1;
}

static void *walk(void *unused)
{
    dl_iterate_phdr(hold, NULL);
    return unused;
}

static int look_up_in_child(const char *path, void *library)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        (void)dlsym(path ? dlopen(path, RTLD_NOW) : library, "cos");
        (path ? _exit : exit)(0);
    }
    int status;
    return waitpid(child, &status, 0) != child || status != 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return look_up_in_child(argv[1], NULL);
    void *library = dlopen("libm.so.6", RTLD_NOW);
    pthread_t thread;
    sem_init(&is_held, 0, 0);
    sem_init(&has_forked, 0, 0);
    pthread_create(&thread, NULL, walk, NULL);
    sem_wait(&is_held);
    int failed = look_up_in_child(NULL, library);
    sem_post(&has_forked);
    pthread_join(thread, NULL);
    return failed;
}
