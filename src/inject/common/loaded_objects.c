#include "inject/common/loaded_objects.h"
#include "base/array.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef ARRAY(struct loaded_object) object_list;

struct imports {
    const ElfW(Sym) * symbols;
    const char *names;
    struct {
        const ElfW(Rela) * entries;
        size_t size;
    } tables[2]; // data, calls
};

static void *pointer_to(uintptr_t address)
{
    return (void *)address;
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *generation)
{
    (void)size;
    *(uint64_t *)generation = info->dlpi_adds;
    return 1;
}

uint64_t loaded_objects_generation(void)
{
    uint64_t generation = 0;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}

static int list_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    object_list *listing = context;
    return !array_push(listing, (struct loaded_object){.path = strdup(info->dlpi_name ? info->dlpi_name : ""),
                                                       .base = info->dlpi_addr,
                                                       .segments = info->dlpi_phdr,
                                                       .segment_count = info->dlpi_phnum});
}

void loaded_objects_visit(bool (*visit)(const struct loaded_object *object, void *context), void *context)
{
    object_list listing = {0};
    dl_iterate_phdr(list_object, &listing);
    bool wanted = true;
    for (size_t i = 0; i < listing.count; i++) {
        struct loaded_object *object = &listing.items[i];
        // This waits for a thread that is still relocating the object.
        if (wanted && object->path)
            object->handle = dlopen(*object->path ? object->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map = NULL;
        if (object->handle && dlinfo(object->handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == object->base)
            wanted = visit(object, context);
        if (object->handle)
            dlclose(object->handle);
        free(object->path);
    }
    array_free(&listing);
}

static const ElfW(Phdr) * segment_at(const struct loaded_object *object, ElfW(Word) type, uintptr_t address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == type && address - object->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool loaded_object_contains(const struct loaded_object *object, const void *address)
{
    return segment_at(object, PT_LOAD, (uintptr_t)address) != NULL;
}

struct object_place loaded_object_at(const void *address)
{
    Dl_info found;
    if (!dladdr(address, &found) || !found.dli_fname)
        return (struct object_place){"", NULL};
    return (struct object_place){found.dli_fname, found.dli_fbase};
}

void loaded_object_keep(const void *address)
{
    Dl_info found;
    struct link_map *map = NULL;
    if (dladdr1(address, &found, (void **)&map, RTLD_DL_LINKMAP) && map && *map->l_name)
        (void)dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

bool loaded_object_is_stub(const void *function)
{
    Dl_info found;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx == SHN_UNDEF;
}

// Not memmem(), which in a program built with AddressSanitizer objects to the padding between constants.
__attribute__((no_sanitize("address"))) static bool has_text(const char *data, size_t size, const char *text)
{
    size_t length = strlen(text);
    for (size_t at = 0; at + length <= size; at++) {
        size_t same = 0;
        while (same < length && data[at + same] == text[same])
            same++;
        if (same == length)
            return true;
    }
    return false;
}

bool loaded_object_mentions(const struct loaded_object *object, const char *text)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            has_text(pointer_to(object->base + segment->p_vaddr), segment->p_filesz, text))
            return true;
    }
    return false;
}

static struct imports read_imports(const struct loaded_object *object)
{
    struct imports imports = {0};
    const ElfW(Dyn) *entry = NULL;
    for (size_t i = 0; i < object->segment_count; i++)
        if (object->segments[i].p_type == PT_DYNAMIC)
            entry = pointer_to(object->base + object->segments[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        // The loader has added the base already, unless the section is read-only.
        const void *address = pointer_to(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->base ? object->base : 0));
        if (entry->d_tag == DT_SYMTAB)
            imports.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            imports.names = address;
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            imports.tables[entry->d_tag == DT_JMPREL].entries = address;
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            imports.tables[entry->d_tag == DT_PLTRELSZ].size = entry->d_un.d_val;
    }
    return imports;
}

// Keeps one thread from protecting a page again while another writes to it.
static pthread_mutex_t page_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_pages(void)
{
    pthread_mutex_lock(&page_lock);
}

static void unlock_pages(void)
{
    pthread_mutex_unlock(&page_lock);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock_pages, unlock_pages, unlock_pages);
}

static bool write_slot(const struct loaded_object *object, void **slot, void *value)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = (uintptr_t)slot & ~(page_size - 1);
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, (uintptr_t)slot);
    if (!segment)
        return false;
    // After relocation the loader protects each page that ends inside that segment.
    bool read_only = !(segment->p_flags & PF_W) || segment_at(object, PT_GNU_RELRO, page + page_size - 1);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    lock_pages();
    bool writable = !read_only || mprotect(pointer_to(page), page_size, protection | PROT_WRITE) == 0;
    if (writable)
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (writable && read_only)
        mprotect(pointer_to(page), page_size, protection);
    unlock_pages();
    return writable;
}

// A symbol's value counts from the object's base, and the sum may wrap.
bool loaded_object_redirect(const struct loaded_object *object, const char *name, const void *function,
                            void *replacement)
{
    Dl_info found;
    ElfW(Sym) *symbol = NULL;
    return dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol && found.dli_sname &&
           strcmp(found.dli_sname, name) == 0 &&
           write_slot(object, (void **)&symbol->st_value, pointer_to((uintptr_t)replacement - object->base));
}

static bool is_in_data(const struct loaded_object *object, const void *address)
{
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, (uintptr_t)address);
    return segment && (segment->p_flags & PF_W);
}

bool loaded_object_rebind(const struct loaded_object *object, import_chooser *choose)
{
    struct imports imports = read_imports(object);
    bool whole = true;
    for (size_t table = 0; imports.symbols && imports.names && table < 2; table++) {
        for (size_t i = 0; imports.tables[table].entries && i < imports.tables[table].size / sizeof(ElfW(Rela)); i++) {
            const ElfW(Rela) *entry = &imports.tables[table].entries[i];
            const ElfW(Sym) *symbol = &imports.symbols[ELF64_R_SYM(entry->r_info)];
            void **slot = pointer_to(object->base + entry->r_offset);
            if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF || (uintptr_t)slot % sizeof *slot)
                continue;
            void *bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
            if (!bound)
                continue; // a weak import that nothing defines
            // A call that is bound lazily points at the object's own stub until it is first made.
            bool lazy = table == 1 && loaded_object_contains(object, bound);
            void *chosen = choose(imports.names + symbol->st_name, lazy ? NULL : bound);
            if (chosen && !(is_in_data(object, slot) && write_slot(object, slot, chosen)))
                whole = false;
        }
    }
    return whole;
}
