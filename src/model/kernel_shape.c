#include "model/kernel_shape.h"

#include "schema/args.h"

// A missing second or third is 1.
static void read_sizes(const struct event *kernel, enum column x, int64_t sizes[3])
{
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = event_get(kernel, (enum column)(x + axis));
        sizes[axis] = size >= 0 ? size : 1;
        sizes[axis] = event_get(kernel, x) >= 0 ? sizes[axis] : VALUE_NULL;
    }
}

struct kernel_shape kernel_shape_of(const struct event *kernel)
{
    struct kernel_shape shape;
    bool in_items = event_get(kernel, COL_FLAGS) & FLAG_GRID_IN_ITEMS, known = true;
    int64_t *given = in_items ? shape.global : shape.grid, *other = in_items ? shape.grid : shape.global;
    read_sizes(kernel, COL_GRID_X, given);
    read_sizes(kernel, COL_BLOCK_X, shape.block);
    for (int axis = 0; axis < 3 && known; axis++) {
        known = given[axis] >= 0 && shape.block[axis] > 0;
        if (known && in_items)
            other[axis] = given[axis] / shape.block[axis] + (given[axis] % shape.block[axis] != 0);
        else if (known)
            known = !__builtin_mul_overflow(given[axis], shape.block[axis], &other[axis]);
    }
    for (int axis = 0; axis < 3 && !known; axis++)
        other[axis] = VALUE_NULL;

    int64_t fixed = event_get(kernel, COL_STATIC_SHARED), dynamic = event_get(kernel, COL_DYNAMIC_SHARED);
    shape.shared_bytes = fixed == VALUE_NULL ? dynamic : fixed;
    if (fixed != VALUE_NULL && dynamic != VALUE_NULL && __builtin_add_overflow(fixed, dynamic, &shape.shared_bytes))
        shape.shared_bytes = VALUE_NULL;
    return shape;
}

static int64_t register_count(struct bytes args, const char *key)
{
    int64_t count = args_integer(args, key, 0);
    return count > 0 && count <= UINT16_MAX ? count : 0;
}

struct other_registers kernel_other_registers(const struct event *kernel)
{
    return (struct other_registers){register_count(kernel->args, "accum_vgpr_count"),
                                    register_count(kernel->args, "sgpr_count")};
}
