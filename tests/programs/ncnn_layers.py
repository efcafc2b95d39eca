"""Ten runs of a network that has no weights. ncnn has a Vulkan loader of its own."""

import os

import ncnn
import numpy

NETWORK = """7767517
5 5
Input input 0 1 input
Pooling pooling 1 1 input pooled 0=0 1=3 2=1
ReLU relu 1 1 pooled rectified
Sigmoid sigmoid 1 1 rectified squashed
Softmax softmax 1 1 squashed output 0=0 1=1
"""

network = ncnn.Net()
network.opt.use_vulkan_compute = True
network.set_vulkan_device(0)
network.load_param_mem(NETWORK)
network.load_model(os.devnull)
values = numpy.random.default_rng(0).standard_normal((16, 64, 64)).astype("f4")
for _ in range(10):
    with network.create_extractor() as extractor:
        extractor.input("input", ncnn.Mat(values))
        status, output = extractor.extract("output")
print(status, numpy.array(output).max())
