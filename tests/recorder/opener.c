// opener STEP...: does to libraries what a program would. A step is a library's path, to open it; +NAME, to look that
// up in the last one; "wait", to wait for the end of the input; "nobody", to become that user; or "kill", to die
// with no clean-up.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *library = NULL;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "kill") == 0) {
            raise(SIGKILL);
        } else if (strcmp(argv[i], "nobody") == 0) {
            if (setuid(65534) != 0)
                return 1;
        } else if (strcmp(argv[i], "wait") == 0) {
            puts("ready");
            fflush(stdout);
            while (getchar() != EOF)
                continue;
        } else if (argv[i][0] == '+') {
            (void)dlsym(library, argv[i] + 1);
        } else if (!(library = dlopen(argv[i], RTLD_NOW))) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }
    return 0;
}
