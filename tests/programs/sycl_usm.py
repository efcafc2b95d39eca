"""SYCL with unified shared memory: two allocations, then five rounds of a copy in, a kernel and a copy out."""

import dpctl
import dpctl.memory
import dpctl.program
import numpy

SIZE = 64 << 20
SOURCE = "kernel void add_one(global uchar *bytes) { bytes[get_global_id(0)] += 1; }"

queue = dpctl.SyclQueue("opencl:cpu")
add_one = dpctl.program.create_program_from_source(queue, SOURCE).get_sycl_kernel("add_one")
on_device = dpctl.memory.MemoryUSMDevice(SIZE, queue=queue)
shared = dpctl.memory.MemoryUSMShared(SIZE, queue=queue)
on_host = numpy.zeros(SIZE, numpy.uint8)
for _ in range(5):
    on_device.copy_from_host(on_host)
    queue.submit(add_one, [on_device], [SIZE])
    on_device.copy_to_host(on_host)
print(on_host.min(), on_host.max())
