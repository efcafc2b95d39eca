"""Twenty pictures through four of OpenCV's filters. OPENCV_OPENCL_DEVICE must allow a CPU."""

import cv2
import numpy

assert cv2.ocl.useOpenCL()
picture = numpy.random.default_rng(0).integers(0, 255, (720, 1280, 3), dtype=numpy.uint8)
total = 0
for _ in range(20):
    grey = cv2.cvtColor(cv2.UMat(picture), cv2.COLOR_BGR2GRAY)
    small = cv2.resize(cv2.GaussianBlur(grey, (7, 7), 1.5), (640, 360))
    total += int(cv2.Sobel(small, cv2.CV_16S, 1, 0).get().sum())
print(total)
