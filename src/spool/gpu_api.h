// The ways in which a program can reach a GPU, whether or not we record them.
#ifndef SPOOL_GPU_API_H
#define SPOOL_GPU_API_H

enum gpu_api {
    API_CUDA,
    API_HIP,
    API_OPENCL,
    API_VULKAN,
    API_OPENGL,
    API_LEVEL_ZERO,
    API_COUNT
};

#endif
