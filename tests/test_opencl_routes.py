"""Each way in which a program can reach OpenCL: it is recorded once, or the user is told why not."""

import shutil
from pathlib import Path

import pytest

from harness import BUILD, calls, cmake_setting, gpuline, problems, program, record, report, run

FAKE = {"OCL_ICD_VENDORS": program("libopencl_fake_icd.so")}
HOST = program("opencl_host")
LOADER = cmake_setting("OpenCL_LIBRARY")
OLD_LOADER = program("old_loader/libOpenCL.so.1")
PICKY_LOADER = program("picky_loader/libOpenCL.so.1")
RECORDER = BUILD / "lib/gpuline/libgpuline-inject.so"


def assert_recorded_once():
    result = report("trace.gpuline", "api", "kernels", "health")
    assert calls(result["kernels"]) == {"first": 1}
    assert set(calls(result["api"]).values()) == {1}
    assert len(result["api"]) == 8
    assert result["health"]["complete"]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([program("opencl_cases")], id="layer"),
        pytest.param(["env", "-u", "LD_PRELOAD", program("opencl_cases")], id="layer_alone"),
        pytest.param(["env", "-u", "OPENCL_LAYERS", program("opencl_cases")], id="layer_unset"),
        pytest.param([program("opencl_cases_old")], id="old_loader"),
        pytest.param([program("opencl_cases_old_hardened")], id="old_loader_read_only_imports"),
        pytest.param([program("opencl_cases_picky")], id="layer_rejected"),
        pytest.param(["env", f"OLD_LOADER_FORWARDS_TO={LOADER}", program("opencl_cases_old")], id="both_routes"),
        pytest.param([HOST, "plugin", program("libopencl_plugin.so")], id="plugin"),
        pytest.param([HOST, "plugin", program("libopencl_plugin_old.so")], id="plugin_old_loader"),
    ],
)
def test_each_call_is_recorded_once(command):
    record("trace.gpuline", *command, "never_waits", env=FAKE)
    assert_recorded_once()


def test_the_fallback_on_a_real_driver():
    record("trace.gpuline", program("opencl_cases_old"), "basic")
    assert calls(report("trace.gpuline", "kernels")["kernels"]) == {"first": 3, "second": 2}


@pytest.mark.parametrize("loader", [LOADER, OLD_LOADER, PICKY_LOADER], ids=["layer", "old_loader", "layer_rejected"])
def test_a_loader_that_the_program_opens_itself(loader):
    record("trace.gpuline", HOST, "open", loader, env=FAKE)
    assert calls(report("trace.gpuline", "api")["api"]) == {"clGetPlatformIDs": 3}


def test_a_statically_linked_old_loader_is_reported():
    record("trace.gpuline", program("opencl_cases_static"), "never_waits", env=FAKE)
    result = report("trace.gpuline", "health")
    assert problems(result)["opencl_not_traced"] == 1
    assert not result["health"]["complete"]


EARLY = """
#include <CL/cl.h>
__attribute__((constructor)) static void early(void) { cl_uint count; clGetPlatformIDs(0, NULL, &count); }
"""
# Without -fpie, a function's address is that of the program's own stub for it.
TWO_CALLS = """
#include <CL/cl.h>
int main(void)
{
    __typeof__(clGetPlatformIDs) *volatile get = clGetPlatformIDs;
    cl_uint count;
    return get(0, NULL, &count) || clGetPlatformIDs(0, NULL, &count);
}
"""


def build(source, loader, *options):
    run("cc", "-xc", "-", "-xnone", *options, loader, f"-Wl,-rpath,{Path(loader).parent}", input=source)


def platform_queries():
    record("trace.gpuline", "./a.out", env=FAKE)
    result = report("trace.gpuline", "api", "health")
    return calls(result["api"])["clGetPlatformIDs"], result["health"]["complete"]


@pytest.mark.system_program
@pytest.mark.parametrize("loader, expected", [(LOADER, (3, True)), (OLD_LOADER, (2, False))], ids=["layer", "old"])
def test_a_call_from_a_librarys_constructor_is_recorded_or_its_loss_is_said(tmp_path, loader, expected):
    build(EARLY, loader, "-shared", "-fPIC", "-o", "early.so")
    build(TWO_CALLS, loader, "-Wl,--no-as-needed", tmp_path / "early.so")
    assert platform_queries() == expected


OPENS_PLUGIN = """
#include <CL/cl.h>
#include <dlfcn.h>
int main(void) { cl_uint count; return clGetPlatformIDs(0, NULL, &count) || !dlopen("./early.so", RTLD_NOW); }
"""


@pytest.mark.system_program
@pytest.mark.parametrize("loader, expected", [(LOADER, (2, True)), (OLD_LOADER, (1, False))], ids=["layer", "old"])
def test_a_plugin_that_registers_itself_is_recorded_or_its_loss_is_said(loader, expected):
    build(EARLY, loader, "-shared", "-fPIC", "-o", "early.so")
    build(OPENS_PLUGIN, loader, "-ldl")
    assert platform_queries() == expected


@pytest.mark.system_program
@pytest.mark.parametrize("loader", [LOADER, OLD_LOADER], ids=["layer", "old"])
def test_a_program_that_is_not_position_independent(loader):
    build(TWO_CALLS, loader, "-fno-pie", "-no-pie")
    assert platform_queries() == (2, True)


def test_a_program_that_looks_for_opencl_finds_none():
    expected = "weak 0\ndefault 0\nerror names it 1\nputs 1\nerror 0\nnext 1\n"
    assert run(HOST, "probe").stdout == expected
    assert record("trace.gpuline", HOST, "probe").stdout == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("own_options", [[], ["env", "ASAN_OPTIONS=detect_leaks=0"]], ids=["plain", "own_options"])
def test_a_program_built_with_address_sanitizer_still_starts(tmp_path, own_options):
    (tmp_path / "a.c").write_text("int main(void) { return 7; }")
    if run("cc", "-fsanitize=address", "a.c", status=None).returncode:
        pytest.skip("cc cannot build with AddressSanitizer")
    assert record("trace.gpuline", *own_options, "./a.out", env={"ASAN_OPTIONS": None}, status=None).returncode == 7


def test_the_fallback_can_be_switched_off():
    shown = record("trace.gpuline", "env", env={"GPULINE_OPENCL_FALLBACK": 0}).stdout
    assert "OPENCL_LAYERS=" in shown
    assert "libgpuline-preload" not in shown


def test_an_installation_with_a_space_in_its_path(tmp_path):
    moved = tmp_path / "my tools"
    shutil.copytree(BUILD / "lib/gpuline", moved / "lib/gpuline")
    (moved / "bin").mkdir()
    command = shutil.copy(BUILD / "bin/gpuline", moved / "bin")
    run(command, "record", "-o", "trace.gpuline", "--", program("opencl_cases_old"), "never_waits", env=FAKE)
    assert_recorded_once()


def test_the_layer_fits_a_loader_with_a_short_table():
    assert record("trace.gpuline", HOST, "layer", RECORDER).stdout == "status 0 size 2 wraps 1 0\nresult -1001\n"
    assert [row["code"] for row in report("trace.gpuline", "errors")["errors"]] == [-1001]


def test_the_layer_stays_out_of_the_way_when_nothing_records():
    assert run(HOST, "layer", RECORDER).stdout == "status 0 size 2 wraps 0 0\n"


def doctor(**env):
    return " ".join(gpuline("doctor", env={**FAKE, **env}, status=None).stdout.split())


def test_doctor_lists_the_loader_and_the_devices():
    shown = doctor()
    assert "with layer support" in shown
    assert "platform Fake (OpenCL 1.2)" in shown
    assert "device 0: Fake GPU" in shown
    assert "no timer" in doctor(FAKE_RESOLUTION=0)
    assert "without layer support" in doctor(LD_LIBRARY_PATH=OLD_LOADER.parent)
    assert "rejects gpuline's layer" in doctor(LD_LIBRARY_PATH=PICKY_LOADER.parent)


def test_doctor_gives_the_remedy_where_there_is_no_platform(tmp_path):
    shown = doctor(OCL_ICD_VENDORS=tmp_path)
    assert "finds no platform" in shown
    assert "pocl-opencl-icd" in shown
