"""The latest readings of a fake GPU, in top and in the metrics."""

import re
from pathlib import Path

import pytest

from harness import gpuline, program
from live_jobs import check_with_promtool, job, metrics_in, settings
from recordings import wait_for
from telemetry_fakes import ADDRESS, FakeSensors

pytestmark = pytest.mark.recorder


def test_top_and_the_metrics_give_what_the_sensors_say():
    machine = FakeSensors("sensors")
    gpu = machine.xe()
    gpu.set({"tile0/gt0/freq0/throttle/status": 1, "tile0/gt0/freq0/throttle/reason_pl1": 1})
    env = settings(machine.environment(OCL_ICD_VENDORS=program("libopencl_fake_icd.so"), FAKE_PCI=ADDRESS))
    with job("--metrics-file", "m.prom", command=[program("opencl_cases"), "until_stopped"], env=env) as running:
        wait_for(lambda: Path("m.prom").exists() and metrics_in().one("device_throttled", reason="power"))
        check_with_promtool(Path("m.prom").read_text())
        wait_for(lambda: metrics_in().one("device_clock_hertz") == 2.4e9)
        assert metrics_in().one("device_memory_used_bytes") is None
        wait_for(lambda: re.search(r"  2400 MHz .*throttled: power\n", gpuline("top", "--once", "t.gpuline").stdout))
        Path("stop").touch()
        running.finish()
    assert metrics_in().one("device_clock_hertz") is None
    assert len(metrics_in().values("device_busy_seconds_total")) == 1
