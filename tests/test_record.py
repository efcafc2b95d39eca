"""gpuline record: what reaches the trace, and what the program sees."""

import json
import os
import resource
import shutil
import socket
from pathlib import Path

import pytest

from harness import GPULINE, ROOT, SANITIZERS, by_name, calls, gpuline, problems, record, report, run
from recordings import SCENARIO, after_mounting, on_overlay

pytestmark = pytest.mark.recorder


def markers(*command, **options):
    record("t.gpuline", *command, **options)
    result = report("t.gpuline", "markers")
    assert result["health"]["complete"], result["health"]
    assert not Path("t.gpuline.spool").exists()
    return result["markers"]


def test_nested_ranges_keep_their_counts_and_enclose_each_other():
    rows = by_name(markers(SCENARIO, "nested", 100_000))
    assert calls(rows.values()) == {"whole": 1, "outer": 100_000, "inner": 200_000}
    assert rows["whole"]["total_ns"] > rows["outer"]["total_ns"] > rows["inner"]["total_ns"] > 0


@pytest.mark.parametrize("clock", ["counter", "system"])
def test_a_range_is_as_long_as_the_system_clock_says(clock):
    least, most = map(int, record("t.gpuline", SCENARIO, "timed", 300, env={"GPULINE_CLOCK": clock}).stdout.split())
    (row,) = report("t.gpuline", "markers")["markers"]
    assert least - 20_000 <= row["total_ns"] <= most + 20_000


def test_every_thread_is_followed():
    assert calls(markers(SCENARIO, "threads", 20_000)) == {"thread": 16, "work": 320_000}


@pytest.mark.parametrize("way", ["fork", "clone"])
def test_a_child_records_apart_from_its_parent(way):
    if way == "clone" and SANITIZERS:
        pytest.skip("sanitizers do not survive a raw clone")
    assert calls(markers(SCENARIO, way, 50_000)) == {"shared": 3, "parent": 50_000, "child": 50_000}


@pytest.mark.unsanitized
def test_a_fork_is_safe_while_another_thread_records():
    assert calls(markers(SCENARIO, "busy-fork", 50))["child"] == 50


def test_spawned_and_execed_programs_are_followed():
    assert calls(markers(SCENARIO, "spawn-then-exec", 7)) == {"parent": 7, "whole": 2, "outer": 10, "inner": 20}


def test_a_script_is_followed():
    Path("job").write_text(f"cd /; for i in 1 2 3; do {SCENARIO} nested $i & done; wait")
    Path("job").chmod(0o755)
    assert "3 processes" in record("t.gpuline", "./job").stderr
    assert calls(report("t.gpuline", "markers")["markers"]) == {"whole": 3, "outer": 6, "inner": 12}


def test_more_names_than_the_table_holds_stay_apart():
    assert calls(markers(SCENARIO, "names", 70_000)) == {f"name {i}": 2 for i in range(70_000)}


def test_a_name_larger_than_a_chunk_is_whole():
    assert calls(markers(SCENARIO, "long-name", 200_000)) == {"x" * 200_000: 2, "after": 1}


def test_the_header_does_nothing_outside_a_recording():
    assert run(SCENARIO, "every-marker", 3).stdout == "0\n"
    assert os.listdir() == []


def test_every_kind_of_marker_reaches_the_trace():
    assert record("t.gpuline", SCENARIO, "every-marker", 40).stdout == "1\n"
    assert calls(report("t.gpuline", "markers")["markers"])["handed over"] == 40
    events = json.loads(gpuline("export", "t.gpuline", "--format=chrome", "-o", "-").stdout)["traceEvents"]
    assert sum(event["name"] == "moment" for event in events) == 40
    depths = [value for event in events if event["ph"] == "C" for value in event["args"].values()]
    assert depths == [i / 2 for i in range(40)]
    assert any("finisher" in event["args"]["name"] for event in events if event["name"] == "thread_name")


@pytest.mark.parametrize(
    "compiler", ["gcc -xc -std=c99", "clang -xc -std=c11", "g++ -xc++ -std=c++11", "clang++ -xc++"]
)
@pytest.mark.parametrize("disabled", [False, True])
@pytest.mark.system_program
def test_the_header_needs_no_library_and_gives_no_warning(compiler, disabled):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"{compiler} is not installed")
    include = "#include <gpuline/annotate.h>\n"
    Path("a.src").write_text(include + 'void other(void); int main(void) { GPULINE_SCOPE("a"); other(); return 0; }\n')
    Path("b.src").write_text(include + '#include <dlfcn.h>\nvoid other(void) { GPULINE_SCOPE("b"); }\n')
    flags = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", *(["-DGPULINE_DISABLE"] if disabled else [])]
    run(*compiler.split(), *flags, f"-I{ROOT}/include", "a.src", "b.src", "-o", "app")
    assert calls(markers("./app")) == ({} if disabled else {"a": 1, "b": 1})


def test_records_from_signal_handlers_are_kept_or_counted():
    issued = int(record("t.gpuline", SCENARIO, "handlers", 1000).stdout)
    result = report("t.gpuline", "markers")
    assert sum(calls(result["markers"]).values()) + result["health"]["lost_records"] == issued


def test_ranges_that_never_end_are_all_reported():
    record("t.gpuline", SCENARIO, "never-ending-ranges", 100_000)
    result = report("t.gpuline", "markers")
    assert calls(result["markers"]) == {"closed": 1}
    assert problems(result)["unfinished_range"] == 100_000


def test_the_program_may_close_descriptors_change_folder_and_keep_errno():
    assert calls(markers(SCENARIO, "descriptors", 200_000)) == {"work": 200_000}
    assert Path("own-file").stat().st_size == 0


def test_a_locale_changes_nothing():
    if run("localedef", "-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8", status=None).returncode:
        pytest.skip("the locales package is not installed")
    german = {"LOCPATH": Path.cwd(), "LC_ALL": "de_DE.UTF-8"}
    assert record("t.gpuline", SCENARIO, "localized", 3, env=german).stdout == "1,5\n"
    assert calls(report("t.gpuline", "markers", env=german)["markers"]) == {"größe": 3}


@pytest.mark.system_program
@pytest.mark.parametrize("prelude", ["", "trap '' HUP INT PIPE CHLD; exec 7</dev/null 0<&-;"])
def test_the_program_inherits_what_it_would_without_us(prelude):
    probe = "grep -E '^Sig(Blk|Ign)' /proc/self/status; grep files /proc/self/limits; ls /proc/self/fd; umask; exit 9"
    plain = run("bash", "-c", f'{prelude} exec bash -c "$0"', probe, status=9)
    traced = run("bash", "-c", f'{prelude} exec {GPULINE} record -q -- bash -c "$0"', probe, status=9)
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)


@pytest.mark.system_program
def test_input_passes_through_and_the_environment_stays_out_of_the_trace():
    result = record("t.gpuline", "sh", "-c", f"cat; {SCENARIO} nested", input="abc", env={"TOKEN": "hunter2hunter2"})
    assert result.stdout == "abc"
    assert "hunter2" not in gpuline("export", "t.gpuline", "--format=chrome", "-o", "-").stdout


def test_a_recording_with_no_gpu_work_says_why():
    assert "gpuline doctor" in record("t.gpuline", "true").stderr
    result = report("t.gpuline")
    assert result["health"]["complete"]
    assert problems(result) == {"no_gpu_work": 1}


@pytest.mark.unsanitized
def test_a_huge_trace_gets_a_brief_summary_off_a_terminal():
    summary = record("t.gpuline", SCENARIO, "nested", 4_100_000).stderr
    assert "complete" in summary
    assert "12300001 events. For the summary: gpuline report t.gpuline" in summary


def test_the_output_name_expands():
    variables = {"JOB": "j7", "OMPI_COMM_WORLD_RANK": 3}
    pid = record("%q{JOB}-%rank%-%h-%p-100%%", "sh", "-c", "echo $$", env=variables).stdout.strip()
    assert os.listdir() == [f"j7-3-{socket.gethostname()}-{pid}-100%"]


def test_with_no_output_a_free_name_is_picked():
    for rank in [None, None, 2]:
        gpuline("record", SCENARIO, "nested", env={"RANK": rank})
    assert sorted(os.listdir()) == ["scenario.1.gpuline", "scenario.gpuline", "scenario.rank2.gpuline"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "missing/t.gpuline"], 1, "No such file"),
        (["-o", "."], 1, "not a plain file"),
        (["-o", "old"], 1, "--force"),
        (["-o", "%q{UNSET_VARIABLE}"], 2, "UNSET_VARIABLE is not set"),
        (["-o", "%z"], 2, "unknown %z"),
        (["--spool-dir", "missing"], 1, "cannot put the spool in missing"),
        (["--spool-limit", "1K"], 2, "at least"),
    ],
)
def test_a_bad_output_fails_before_the_program_runs(arguments, status, message):
    Path("old").write_text("precious")
    assert message in gpuline("record", *arguments, "--", "touch", "ran", status=status).stderr
    assert os.listdir() == ["old"]
    assert Path("old").read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("nonesuch", 127, "not found"), ("./old", 126, "chmod"), ("my-job", 127, "./my-job"), ("./my-job", 127, "interp")],
)
def test_a_bad_program_leaves_no_trace(name, status, message):
    Path("old").write_text("precious")
    Path("my-job").write_text("#!/no/such/interpreter\n")
    Path("my-job").chmod(0o755)
    assert message in gpuline("record", "--", name, status=status).stderr
    assert sorted(os.listdir()) == ["my-job", "old"]


def test_a_recorder_that_cannot_load_fails_before_the_program_runs():
    for folder in ["bin", "lib/gpuline"]:
        Path(folder).mkdir(parents=True)
    Path("lib/gpuline/libgpuline-inject.so").write_text("damaged")
    assert "does not load" in run(shutil.copy(GPULINE, "bin"), "record", "touch", "ran", status=1).stderr
    assert sorted(os.listdir()) == ["bin", "lib"]


def test_force_replaces_a_trace_only_for_a_program_that_exists():
    record("t.gpuline", SCENARIO, "nested", 1)
    record("t.gpuline", "nonesuch", options=["--force"], status=127)
    assert calls(report("t.gpuline", "markers")["markers"])["outer"] == 1
    assert calls(markers(SCENARIO, "nested", 2, options=["--force"]))["outer"] == 2


def assert_all_accounted_for(issued, *causes):
    result = report("t.gpuline", "markers")
    assert not result["health"]["complete"]
    assert set(causes) & set(problems(result))
    assert sum(calls(result["markers"]).values()) + result["health"]["lost_records"] == issued


@pytest.mark.parametrize("kilobytes", [8, 64, 300])
def test_a_file_size_limit_stops_the_recording_and_not_the_program(kilobytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes << 10, kilobytes << 10))

    record("t.gpuline", SCENARIO, "nested", 300_000, preexec_fn=limit)
    assert_all_accounted_for(900_001, "spool_full", "output_full")


def test_nesting_is_right_after_records_were_dropped():
    record("t.gpuline", SCENARIO, "nested", 1_000_000, options=["--spool-limit=256K"])
    result = report("t.gpuline", "markers")
    assert sum(calls(result["markers"]).values()) + result["health"]["lost_records"] == 3_000_001
    assert not {"unmatched_end", "unfinished_range"} & set(problems(result))


@pytest.mark.system_program
@pytest.mark.parametrize("size", ["96k", "600k"])
def test_a_full_disk_stops_the_recording_and_not_the_program(size):
    Path("small").mkdir()
    prefix = after_mounting(f"mount -t tmpfs -o size={size} none small")
    recording = f"{GPULINE} record -o small/t.gpuline -- {SCENARIO} nested 1000000"
    run(*prefix, "sh", "-c", f"{recording} && cp small/t.gpuline .")
    assert_all_accounted_for(3_000_001, "spool_full", "output_full")


@pytest.mark.system_program
def test_recording_works_on_the_overlay_file_system_of_a_container():
    prefix = on_overlay("merged")
    # The report runs while the program sleeps between its two halves.
    live = f"read line; sleep 0.3; {GPULINE} report merged/t.gpuline --table markers --format json > live.json"
    Path("job").write_text(
        f"mkfifo go; {SCENARIO} pausing 1000 < go | ({live}) & exec 4> go; "
        "while ! grep -qs markers live.json; do sleep 0.05; done; exec 4>&-; wait"
    )
    run(*prefix, "sh", "-c", f"{GPULINE} record -o merged/t.gpuline -- sh job && cp merged/t.gpuline .")
    assert "still_recording" in problems(json.loads(Path("live.json").read_text()))
    assert calls(report("t.gpuline", "markers")["markers"]) == {"whole": 1, "before": 1000, "after": 1000}
