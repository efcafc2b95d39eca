"""keep_busy.py cuda|opencl keeps the first GPU busy until the file "stop" exists. It needs no compiler."""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

UNSUPPORTED = 77
CL_DEVICE_TYPE_GPU = 4
SOURCE = b"kernel void first() { volatile float x = 1; for (int i = 0; i < 2000; i++) x = x * 0.5f + 1; }"


def cuda():
    driver = ctypes.CDLL("libcuda.so.1")
    context, memory, size = c_void_p(), c_uint64(), c_size_t(256 << 20)
    assert not driver.cuInit(0) and not driver.cuDevicePrimaryCtxRetain(byref(context), 0)
    assert not driver.cuCtxSetCurrent(context) and not driver.cuMemAlloc_v2(byref(memory), size)
    while True:
        for _ in range(20):
            assert not driver.cuMemsetD8_v2(memory, 1, size)
        assert not driver.cuCtxSynchronize()
        yield


def opencl():
    try:
        api = ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        sys.exit(UNSUPPORTED)

    def create(what, *arguments):
        function = getattr(api, f"clCreate{what}")
        function.restype = c_void_p
        return c_void_p(function(*arguments, None))

    platforms, count, device = (c_void_p * 16)(), c_uint(), c_void_p()
    api.clGetPlatformIDs(16, platforms, byref(count))
    for platform in platforms[: count.value]:
        if not api.clGetDeviceIDs(c_void_p(platform), c_uint64(CL_DEVICE_TYPE_GPU), 1, byref(device), None):
            break
    else:
        sys.exit(UNSUPPORTED)
    context = create("Context", None, 1, byref(device), None, None)
    queue = create("CommandQueue", context, device, c_uint64(0))
    program = create("ProgramWithSource", context, 1, byref(c_char_p(SOURCE)), None)
    assert not api.clBuildProgram(program, 0, None, None, None, None)
    kernel = create("Kernel", program, b"first")
    while True:
        assert not api.clEnqueueNDRangeKernel(queue, kernel, 1, None, byref(c_size_t(1 << 20)), None, 0, None, None)
        assert not api.clFinish(queue)
        yield


for done, _ in enumerate({"cuda": cuda, "opencl": opencl}[sys.argv[1]]()):
    if not done:
        print("busy", flush=True)
    if os.path.exists("stop"):
        break
