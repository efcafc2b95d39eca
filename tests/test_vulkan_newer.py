"""What Vulkan 1.4 and recent extensions added, and the tables that are generated from the registry."""

import re
import sys
from pathlib import Path

import pytest

import stacks
from harness import BUILD, ROOT, SANITIZERS, calls, cmake_setting, run
from opencl_events import events
from vulkan_runs import COMPILES, TRACE, assert_in_turn, inside, lavapipe, on_vulkan_1_4, recorded  # noqa: F401

LAYER = ROOT / "src/inject/vulkan"
TABLES = LAYER / "registry"
NEWER_READERS = ["calls", "graphics_pipelines", "objects", "stages"]
SOURCES = ROOT / "tests/vulkan"


def compile_c(*arguments):
    """With the headers of Vulkan 1.4, which the build itself does not use."""
    headers = stacks.VULKAN_SDK.path("include")
    run(cmake_setting("CMAKE_C_COMPILER"), "-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-I", headers, *arguments)


@pytest.fixture(scope="session")
def newer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newer_cases")
    shader = ["--target-env", "vulkan1.2", "-e", "primary", "--sep", "main", SOURCES / "rays.rgen"]
    run(
        stacks.debian_program("glslangValidator", "glslang-tools"),
        *shader,
        "--vn",
        "rays_spirv",
        "-o",
        folder / "rays_spirv.h",
    )
    sources = [
        SOURCES / f"{name}.c" for name in ("newer_cases", "setup", "cases_draws", "cases_passes", "cases_transfers")
    ]
    includes = ["-I", folder, "-I", BUILD / "tests/vulkan/vulkan_cases-shaders"]
    compile_c(*includes, *[f"-fsanitize={SANITIZERS}"] * bool(SANITIZERS), *sources, "-lvulkan", "-o", folder / "cases")
    return folder / "cases"


def launches(result):
    return [(re.sub("#[0-9a-f]{8}$", "#", row["name"]), row["grid"], row["block"]) for row in result["launches"]]


@on_vulkan_1_4
def test_passes_that_end_the_new_way(newer):
    api = calls(recorded("endings", "api", cases=newer)["api"])
    assert (api["vkCmdEndRendering2KHR"], api["vkCmdDrawMultiEXT"]) == (3, 1)
    whole, in_parts = events(TRACE, "target")
    assert (whole["value"], in_parts["value"]) == (2, 0)
    assert_in_turn([whole, in_parts])
    assert inside(in_parts, *events(TRACE, "first part"))


@on_vulkan_1_4
def test_shader_objects_name_their_own_dispatches(newer):
    of_pipeline = ("pipeline", [1, 1, 1], [4, 2, 1])
    assert launches(recorded("shader_objects", "launches", cases=newer)) == [
        of_pipeline,
        ("shader", [2, 1, 1], [8, 2, 1]),
        of_pipeline,
        ("main#", [2, 1, 1], [32, 2, 1]),
    ]
    assert [row["flags"] for row in events(TRACE, "vkCreateShadersEXT") if "id" in row] == [COMPILES]


@on_vulkan_1_4
def test_nested_secondaries_are_timed_each_time_that_they_run(newer):
    recorded("nested", cases=newer)
    assert len(events(TRACE, "inner")) == 8
    assert_in_turn(events(TRACE, "inner"))


@on_vulkan_1_4
def test_wide_usage_flags_tell_the_direction_of_a_copy(newer):
    result = recorded("wide_usage", "transfers", "api", cases=newer)
    assert calls(result["transfers"]) == {"Memcpy HtoD": 1} and calls(result["api"])["vkCmdBindIndexBuffer2"] == 1


@on_vulkan_1_4
def test_a_transfer_queue_is_timed_behind_the_features_of_1_4(newer):
    recorded("copies", cases=newer, fake="transfer_only", complete=False)
    assert [row["flags"] for row in events(TRACE, "Memcpy HtoD")] == [0] * 80


@on_vulkan_1_4
def test_kernels_with_only_identifiers_are_told_apart(newer):
    result = recorded("identifiers", "launches", cases=newer, fake="identifiers", validate=False)
    first, same, other = (row["name"] for row in result["launches"])
    assert first == same != other


@on_vulkan_1_4
@pytest.mark.parametrize("fake", [None, "defers"])
def test_ray_dispatches_are_named_by_their_pipelines(newer, fake):
    result = recorded("rays", "launches", cases=newer, fake=fake, validate=not fake)
    assert [name for name, _, _ in launches(result)] == ["between", "primary#", "shadows"]
    assert [row["global_size"] for row in result["launches"][1:]] == [[4, 3, 2], None]
    assert [row["flags"] for row in events(TRACE, "vkDeferredOperationJoinKHR")] == [COMPILES] * 2 * bool(fake)


@on_vulkan_1_4
def test_work_that_no_hook_describes_still_has_events(newer):
    result = recorded("structures", "kernels", "transfers", cases=newer, fake="no_structures", validate=False)
    assert calls(result["kernels"]) == {"Build acceleration structures": 1}
    assert calls(result["transfers"]) == {"Copy acceleration structure": 1}


def test_the_tables_are_what_the_registry_gives(tmp_path):
    run(sys.executable, TABLES / "generate.py", stacks.VULKAN_SDK.path("share/vulkan/registry/vk.xml"), tmp_path)
    committed = sorted([*TABLES.glob("*.def"), *TABLES.glob("*.h")])
    assert len(committed) == 5
    assert [path.name for path in committed if path.read_text() != (tmp_path / path.name).read_text()] == []


def test_the_tables_agree_with_khronoss_headers(tmp_path):
    """The compiler objects to a cast between functions whose arguments are passed differently."""
    source = tmp_path / "check.c"
    source.write_text("""
        #include <vulkan/vulkan_core.h>
        #define STRUCTURE(type, size, plain, name) _Static_assert(sizeof(name) == size && 16 + plain <= size, #name);
        #include "structures.def"
        #define COMMAND(name, type, task, ...) type (*as_##name)(__VA_ARGS__) = (type (*)(__VA_ARGS__))name;
        #define ALIAS(name, of, ...) COMMAND(name, __VA_ARGS__)
        #include "commands.def"
    """)
    compile_c("-fsyntax-only", "-Wcast-function-type", "-I", TABLES, source)
    header = stacks.VULKAN_SDK.path("include/vulkan/vulkan_core.h").read_text()
    declared = set(re.findall(r"VKAPI_CALL (vk(?:Cmd|Queue)\w+)\(", header))
    wrapped = re.findall(r"^(?:COMMAND|ALIAS)\((\w+)", (TABLES / "commands.def").read_text(), re.MULTILINE)
    assert declared - set(wrapped) == set() and wrapped == sorted(wrapped)


def test_every_hook_names_a_command():
    """A regeneration may make a hooked name the alias of another, and the preprocessor would not say."""
    hooked = set(re.findall(r"#define HOOKS_(\w+)", (LAYER / "hooks.h").read_text()))
    commands = set(re.findall(r"^COMMAND\((\w+)", (TABLES / "commands.def").read_text(), re.MULTILINE))
    about_passes = {name for name in commands if re.match("vkCmd((Begin|End)Render|NextSubpass)", name)}
    assert about_passes <= hooked <= commands


@pytest.mark.unsanitized
def test_the_layer_also_compiles_with_the_newest_headers():
    Path("all.c").write_text("".join(f'#include "{LAYER / name}.c"\n' for name in NEWER_READERS))
    compile_c("-fsyntax-only", "-Wextra", "-I", ROOT / "src", "-I", ROOT / "include", "all.c")
