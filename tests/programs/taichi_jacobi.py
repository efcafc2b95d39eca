"""A hundred Jacobi sweeps. Taichi makes one dispatch of each outermost loop, and one to read a field."""

import taichi as ti

ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=False)
SIZE = 256
old, new = ti.field(ti.f32, (SIZE, SIZE)), ti.field(ti.f32, (SIZE, SIZE))


@ti.kernel
def seed():
    for i, j in old:
        old[i, j] = i * j % 7


@ti.kernel
def sweep():
    for i, j in ti.ndrange((1, SIZE - 1), (1, SIZE - 1)):
        new[i, j] = (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]) / 4
    for i, j in old:
        old[i, j] = new[i, j]


seed()
for _ in range(100):
    sweep()
print(old.to_numpy().sum())
