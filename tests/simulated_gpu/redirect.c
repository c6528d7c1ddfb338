/* DALI links the CUDA runtime statically. As each of its libraries loads, send the runtime's public calls to
 * runtime.c. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "simulated.h"

typedef struct {
    char *base;
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
} Library;

enum { MAX_LIBRARIES = 32, PAGE_BYTES = 4096 };

static Library libraries[MAX_LIBRARIES];
static int library_count;

/* Overwrites the start of a function. */
static void jump(char *from, void *to) {
    unsigned char code[12] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* movabs rax, to; jmp rax */
    memcpy(code + 2, &to, 8);
    char *page = (char *)((uintptr_t)from / PAGE_BYTES * PAGE_BYTES);
    size_t length = from + sizeof code - page;
    if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC))
        give_up("cannot write to DALI's code", "");
    memcpy(from, code, sizeof code);
    mprotect(page, length, PROT_READ | PROT_EXEC);
}

/* The runtime's functions are not exported, so they are found in the file's own table of symbols. */
static void redirect(const char *path, char *base) {
    struct stat facts;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &facts)) give_up("cannot read", path);
    char *image = mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    const Elf64_Ehdr *header = (void *)image;
    const Elf64_Shdr *sections = (void *)(image + header->e_shoff);
    if (library_count == MAX_LIBRARIES) give_up("has no room for", path);
    Library *library = &libraries[library_count++];
    library->base = base;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++)
        if (section->sh_type == SHT_SYMTAB)
            *library =
                (Library){base, (void *)(image + section->sh_offset), section->sh_size / sizeof(Elf64_Sym),
                          image + sections[section->sh_link].sh_offset};
    for (const Elf64_Sym *symbol = library->symbols; symbol < library->symbols + library->count; symbol++) {
        const char *name = library->names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_value) continue;
        if (strncmp(name, "cuda", 4) && strncmp(name, "__cuda", 6)) continue;
        void *replacement = runtime_function(name);
        if (replacement) jump(base + symbol->st_value, replacement);
    }
}

const char *function_name(const void *address) {
    for (Library *library = libraries; library < libraries + library_count; library++)
        for (const Elf64_Sym *symbol = library->symbols; symbol < library->symbols + library->count; symbol++)
            if (library->base + symbol->st_value == address && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
                return library->names + symbol->st_name;
    return "";
}

/* Every C++ library calls this from its initialisers, before any of its own code can reach CUDA. */
int __cxa_atexit(void (*destructor)(void *), void *argument, void *owner) {
    static int (*next)(void (*)(void *), void *, void *);
    static void *last_owner;
    if (!next) next = dlsym(RTLD_NEXT, "__cxa_atexit");
    Dl_info found;
    if (owner != last_owner && dladdr(last_owner = owner, &found) &&
        strstr(found.dli_fname, "/nvidia/dali/") && !strstr(found.dli_fname, "/.libs/")) {
        int known = 0;
        for (int i = 0; i < library_count; i++)
            known |= libraries[i].base == found.dli_fbase;
        if (!known) redirect(found.dli_fname, found.dli_fbase);
    }
    return next(destructor, argument, owner);
}
