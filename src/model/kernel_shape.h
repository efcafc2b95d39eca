// A kernel's sizes, whichever way its source counted them.
#ifndef MODEL_KERNEL_SHAPE_H
#define MODEL_KERNEL_SHAPE_H

#include "model/batch.h"

// In each triple, either all are known or all are VALUE_NULL.
struct kernel_shape {
    int64_t grid[3];      // blocks
    int64_t block[3];     // threads in a block
    int64_t global[3];    // threads in all
    int64_t shared_bytes; // static and dynamic together
};

struct kernel_shape kernel_shape_of(const struct event *kernel);

// How many blocks a row's kernel has, or work-items where no block size is known. Negative where the grid is unknown.
static inline int64_t kernel_blocks(const struct batch *batch, size_t row)
{
    int64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = batch->column[COL_GRID_X + axis][row], block = batch->column[COL_BLOCK_X + axis][row];
        if (size > 0 && block > 1 && (batch->column[COL_FLAGS][row] & FLAG_GRID_IN_ITEMS))
            size = (size - 1) / block + 1;
        if (size <= 0 || __builtin_mul_overflow(blocks, size, &blocks))
            return -1;
    }
    return blocks;
}

// The two further kinds of register that AMD's kernels have in their arguments; 0 where unknown.
struct other_registers {
    int64_t accumulation, scalar;
};

struct other_registers kernel_other_registers(const struct event *kernel);

#endif
