"""Fuzzes the parsers with libFuzzer. Inputs that it grows are kept in the build folder for the next run."""

import argparse
import gzip
import lzma
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = (ROOT / os.environ.get("GPULINE_BUILD", "build-fuzz")).resolve()
CORPUS = Path(os.environ.get("GPULINE_SHARED", ROOT.parent / "shared")) / "corpus"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))
SEED_SIZE = 6000
DATABASE_SIZE_MAX = 400_000
FOLDER_SEEDS = {
    "logs": ["api-xml/Perf*", "api-xml/Sys*"],
    "tables": [f"v3_systrace/*_{table}*" for table in ["agent_info", "hip_api", "hsa_api", "kernel"]],
}
SHAPE_SEEDS = [
    'aten::baddbmm;[[7],[2,3,5],[2,5,7]];["float","float","float"];[];[[1],[15,5,1],[0,1,5]]',
    'aten::sum;[[4,5],[],[]];["c10::Half"];["","[0, -1]","False"]',
    "aten::_foreach_add_;[[[2,3],[4]],[[2,3],[4]]]",
    'flash_attn::_flash_attn_forward;[[1,9,4,8],[1,7,2,8],[1,7,2,8],[],[],[],[]];[];["","","","","","True","-1"]',
    'aten::convolution;[[1,4,9],[4,2,3],[],[],[],[],[],[],[]];[];["","","","[2]","[1]","[1]","True","[0]","2"]',
    "aten::convolution_backward;[[1,4,7],[1,4,9],[4,4,3],[],[],[],[],[],[],[],[]];[];[,,,,,,,False,,,[True,True,True]]",
]
DESCRIPTION = """
    process 100 name=app rank=1
    device 0 name=GPU compute_units=4
    thread main 101
    stream gpu 7
    range  main 0 9000 step args.shape=[2,3] args.id=4 repeat=3 every=10us
    call   main 100 200 cudaLaunchKernel correlation=1 flags=launches system_ns=50 stack=go:a.c:3 repeat=3 every=10us
    system main 120 50 ioctl value=7 repeat=3 every=10us
    stack_sample main 3000 0 "" value=4000 detail=blocked stack=go:a.c:4,~sub:re.py:5,!read:libc.so repeat=3 every=10us
    kernel gpu 500 900 gemm correlation=1 grid=8,1,1 block=64,1,1 queued_delay=300 args.note=x repeat=3 every=10us
    copy   gpu 2000 500 upload value=4096 detail=host_to_device,pinned,device
    frame  main 0 0 frame repeat=3 every=10us
    counter gpu 500 900 waves label=gemm value=1.5 id=1
"""


def write_seeds(build: Path, folder: Path) -> None:
    """Small files of every format: the test cases, our own exports, and the beginnings of real traces."""
    gpuline, made = build / "bin" / "gpuline", folder / "made.gpuline"
    for target in TARGETS:
        (folder / target).mkdir(parents=True, exist_ok=True)
    subprocess.run([build / "tests" / "make_trace", made], input=DESCRIPTION, text=True, check=True)
    usage = subprocess.run([gpuline, "export", "--help"], capture_output=True, text=True, check=True).stdout
    shutil.rmtree(folder / "exports", ignore_errors=True)
    (folder / "exports").mkdir()
    for name in re.findall(r"^  (\S+)", usage.partition("Formats:")[2].partition("\n\n")[0], re.MULTILINE):
        subprocess.run(
            [gpuline, "export", made, "--format", name, "-o", folder / "exports" / name], capture_output=True
        )
    sources = [*(ROOT / "tests" / "cases").rglob("*"), *(folder / "exports").rglob("*"), *CORPUS.rglob("*")]
    for number, path in enumerate(filter(Path.is_file, sources)):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if content.startswith(b"SQLite"):
            content = content if len(content) < DATABASE_SIZE_MAX else b""
        elif len(content) > SEED_SIZE and path.parent.name != "cases":
            middle = content[len(content) // 2 :]
            content = content[: SEED_SIZE // 2] + middle[: SEED_SIZE // 4] + content[-SEED_SIZE // 4 :]
        (folder / "trace" / f"seed-{number}").write_bytes(content)
        if content.lstrip()[:1] in (b"[", b"{"):
            (folder / "json" / f"seed-{number}").write_bytes(content)
    subprocess.run([sys.executable, ROOT / "tests" / "protobuf_traces.py", folder / "trace"], check=True)
    for name, patterns in FOLDER_SEEDS.items():
        parts = [path.read_bytes()[:SEED_SIZE] for pattern in patterns for path in sources if path.match(pattern)]
        (folder / "folder" / f"seed-{name}").write_bytes(b"\f".join(parts))
    shutil.copy(made, folder / "store" / "seed-fast")
    shutil.copy(folder / "exports" / "gpuline", folder / "store" / "seed-small")
    for path in (ROOT / "tests" / "traces").glob("v2-*.gpuline"):
        shutil.copy(path, folder / "store" / f"seed-{path.stem}")
    for path in (folder / "store").glob("seed-*"):
        shutil.copy(path, folder / "glimpse")
    # A range around a call, in the record types of src/spool/layout.h.
    lane = struct.pack("<6Q", 100 << 8 | 4, 1, 200 << 8 | 17, 2, 300 << 8 | 3, 400 << 8 | 1)
    (folder / "spool" / "seed-range").write_bytes(bytes(16) + 2 * lane)
    for number, path in enumerate((ROOT / "tests" / "cuda" / "replay" / "streams" / "fake").glob("*/*.xz")):
        (folder / "cupti_stream" / f"seed-{number}").write_bytes(lzma.decompress(path.read_bytes())[24:])
    for path in (build / "tests").glob("libunwind_*.so"):
        shutil.copy(path, folder / "unwind" / f"seed-{path.stem}")
    for path in (build / "tests").glob("libstalls_first.so"):
        shutil.copy(path, folder / "symbols" / "seed-library")
    for version in [(1, 3), (1, 6), (2, 2)]:
        (folder / "gpu_metrics" / f"seed-{version[1]}").write_bytes(struct.pack("<HBB124x", 128, *version))
    for number, text in enumerate(SHAPE_SEEDS):
        (folder / "shapes" / f"seed-{number}").write_text(text.replace(";", "\n"))
    (folder / "notice" / "seed-vulkan").write_text("1f,2a,0,3,c,0,app,libvulkan.so.1,XDG_CONFIG_DIRS")


def fuzz(target: str, seconds: int, folder: Path) -> bool:
    print(f"{target}: ", end="", flush=True)
    found = HERE / "found"
    found.mkdir(exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=25", "-rss_limit_mb=3000"]
    command = [str(BUILD / "tests" / f"fuzz_{target}"), *limits, f"-artifact_prefix={found}/{target}-"]
    result = subprocess.run([*command, folder / target], capture_output=True, text=True, errors="replace", check=False)
    lines = result.stderr.splitlines()
    print(lines[-1] if result.returncode == 0 else "\n".join(line for line in lines if "cov:" not in line))
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}; choose from {', '.join(TARGETS)}")
    write_seeds(BUILD, BUILD / "inputs")
    passed = [fuzz(target, arguments.seconds, BUILD / "inputs") for target in arguments.targets or TARGETS]
    if not all(passed):
        sys.exit("The inputs that failed are in tests/fuzz/found, where the tests replay them.")


if __name__ == "__main__":
    main()
