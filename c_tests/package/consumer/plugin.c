// With -DPLUGIN, a plugin that holds the static library. Without, a host that loads it twice, sees
// it go each time, and then finalizes MPI. Given an argument, it does the last two things at exit.
#ifdef PLUGIN
#include <postillion.h>

int work(void) {
    pst_context *context;
    pst_postmaster *postmaster;
    return pst_context_create(MPI_COMM_WORLD, NULL, &context) ||
           pst_postmaster_create(context, &postmaster) || pst_exchange(postmaster) ||
           pst_postmaster_destroy(postmaster) || pst_context_destroy(context);
}
#else
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void *plugin;

static void use(void) {
    plugin = dlopen("./plugin.so", RTLD_NOW);
    if (!plugin || ((int (*)(void))dlsym(plugin, "work"))() != 0) abort();
}

static void finish(void) {
    dlclose(plugin);
    MPI_Finalize();
    puts("unloaded");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) atexit(finish);
    use();
    dlclose(plugin);
    if (dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD)) abort();
    use();
    if (argc == 1) finish();
    return 0;
}
#endif
