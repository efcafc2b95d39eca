"""torch_hang.py EXTENSION SECONDS: rank 1 stops in its loader, until gloo gives up after that long."""

import ctypes
import datetime
import sys
import time

import torch
import torch.distributed


def load(step):
    if step == 5 and torch.distributed.get_rank() == 1:
        time.sleep(1000)  # load
    return torch.ones(4)


def train():
    device = ctypes.CDLL(sys.argv[1])
    device.start()
    device.launch()
    torch.distributed.init_process_group("gloo")
    group = torch.distributed.new_group(timeout=datetime.timedelta(seconds=int(sys.argv[2])))
    for step in range(10):
        batch = load(step)
        device.launch()
        torch.distributed.all_reduce(batch, group=group)  # all_reduce


train()
