#include "guard/heap.h"

#include <setjmp.h>
#include <string.h>

#include "base/arena.h"

/* Blocks come in sizes that double.  A freed one is kept for its size. */
#define SIZE_CLASSES       32
#define CLASS_BYTES(class) ((uint64_t) 24 << (class))

typedef struct block_s {
    union {
        size_t size_class;    /* while it is in use */
        struct block_s *next; /* while it is not */
        uint64_t alignment;
    };
    char data[];
} block_t;

typedef struct {
    mce_arena_t arena;
    block_t *unused[SIZE_CLASSES];
    jmp_buf escape;
} heap_t;

/* tree-sitter passes its allocator no context. */
static _Thread_local heap_t *current;

static block_t *
block_of(void *data)
{
    return (block_t *) data - 1;
}

void
mce_parser_abort(void)
{
    longjmp(current->escape, 1);
}

void *
mce_parser_malloc(size_t size)
{
    size_t size_class = 0;

    while (CLASS_BYTES(size_class) < size) {
        if (++size_class == SIZE_CLASSES) {
            mce_parser_abort();
        }
    }

    block_t *block = current->unused[size_class];

    if (block != NULL) {
        current->unused[size_class] = block->next;

    } else {
        block = mce_arena_alloc(&current->arena,
                                sizeof(*block) + CLASS_BYTES(size_class));
    }

    if (block == NULL) {
        mce_parser_abort();
    }

    block->size_class = size_class;

    return block->data;
}

void
mce_parser_free(void *data)
{
    if (data != NULL) {
        block_t *block = block_of(data);
        block_t **unused = &current->unused[block->size_class];

        block->next = *unused;
        *unused = block;
    }
}

void *
mce_parser_calloc(size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total)) {
        mce_parser_abort();
    }

    return memset(mce_parser_malloc(total), 0, total);
}

void *
mce_parser_realloc(void *data, size_t size)
{
    if (data == NULL) {
        return mce_parser_malloc(size);
    }

    size_t capacity = CLASS_BYTES(block_of(data)->size_class);

    if (size <= capacity) {
        return data;
    }

    void *larger = memcpy(mce_parser_malloc(size), data, capacity);

    mce_parser_free(data);

    return larger;
}

static int
run(int (*parse)(void *data), void *data, mce_err_t *err)
{
    if (setjmp(current->escape) == 0) {
        return parse(data);
    }

    return mce_fail(err, MCE_E_SECURITY,
                    "SecurityViolationError: the guard %s while it parsed the "
                    "script; send a shorter or simpler one",
                    current->arena.failed ? "ran out of memory" : "failed");
}

int
mce_parser_run(int (*parse)(void *data), void *data, size_t max_bytes,
               mce_err_t *err)
{
    heap_t heap = {.arena = MCE_ARENA(max_bytes)};

    current = &heap;

    int rc = run(parse, data, err);

    current = NULL;
    mce_arena_free(&heap.arena);

    return rc;
}
