"""Array arithmetic, whose kernels were written in SYCL's C++ and are named after their types."""

import dpnp
import numpy

# Integers, since on a CPU oneMKL does the arithmetic of reals without a kernel.
values = dpnp.asarray(numpy.arange(1 << 16, dtype="i4"))
total = dpnp.zeros_like(values)
for _ in range(10):
    total = total + (values ^ total)
print(int(total.max()))
