"""What the tests of the export formats share."""

import os
import random
import shutil
from pathlib import Path

import pytest

from harness import gpuline, report, run, shared

ARROWS = (
    "select a.name, b.name from flow join slice a on slice_out = a.id join slice b on slice_in = b.id order by 1, 2"
)

EVERY_KIND = """
    process 100 name=app rank=3
    device 0 name=Fake compute_units=108 memory_bytes=1024 vendor=Acme
    thread main 100 name=main
    stream a 7
    stream b 8
    window       main    0 9000 recording
    frame        main    0    0 frame value=4
    range        main  100 5000 step category=train value=2.5 args.shape=[1,2]
    async_range  main  150 7000 load peer_track=main
    mark         main  200    0 here value=9
    call         main  300  400 clEnqueueNDRangeKernel category=opencl correlation=1 flags=launches system_ns=50
    system       main  350   50 ioctl value=77
    call         main  800  100 clEnqueueWriteBuffer correlation=2 flags=launches
    call         main  950   10 clBuildProgram flags=failed,compiles value=-11 label=CL_BUILD_PROGRAM_FAILURE
    allocation   main 1000    0 buffer value=4096 id=0x1000 detail=device
    sample       main 1100    0 queue value=1.5
    flow         main  110    0 fwdbwd category=fwdbwd id=1 detail=start
    flow         main  955    0 fwdbwd category=fwdbwd id=1 detail=end
    loss         main 1200    0 no_space
    overhead     main 1300   20 flush
    device_range a     900 4000 pass
    kernel       a    1000  500 _Z4axpyif correlation=1 grid=8,2,1 block=64,1,1 registers=32 static_shared=16
    counter      a    1000    0 cycles value=12 label=axpy correlation=1 id=0
    copy         a    2000  512 "Memcpy HtoD" correlation=2 value=1024 detail=host_to_device,pinned,device
    fill         b    2000  100 Memset value=64
    stream_wait  b    2100  400 wait peer_track=a id=2
    render_pass  b    3000  100 shadows
    graph        b    4000  100 whole id=5
"""


def export(traces, format, *options, output="out"):
    """Returns what was said on standard error."""
    traces = traces if isinstance(traces, list) else [traces]
    return gpuline("export", *traces, "--format", format, "-o", output, *options).stderr


def totals(trace, table="kernels", options=()):
    return {row["name"]: (row["calls"], row["total_ns"]) for row in report(trace, table, options=options)[table]}


def hostile_names():
    rng = random.Random(7)
    names = [b'a"b,c', b"line\nbreak\r\ttab", b"<&>'\\", b"nul\0byte", b"\x1b[2J", "µ😀\uffff".encode(), b"\xff\xfe"]
    names += [b"=1+1", b"'); DROP TABLE strings; --", b"%s%n", b"x" * 100_000]
    return names + [b"%d:" % i + rng.randbytes(rng.randrange(1, 12)) + b"." for i in range(100)]


def escaped(name):
    """As make_trace reads it."""
    return "".join(f"\\x{byte:02x}" for byte in name)


def repaired(name, forbidden="\0"):
    """With U+FFFD for each stray byte and each forbidden character."""
    letters = name.decode(errors="surrogateescape")
    return "".join("\ufffd" if letter in forbidden or "\udc80" <= letter <= "\udcff" else letter for letter in letters)


def perfetto(*queries, path="out.json"):
    """The rows that Perfetto's trace processor gives for a file, which it must load without a complaint."""
    tool = shared("tools/perfetto-sql")
    if not shutil.which("node") or not Path(os.environ.get("WEB_DIST", "/nowhere")).is_dir():
        pytest.skip("needs node, and Perfetto's trace processor in WEB_DIST; ./dev test fetches it with micromamba")
    complaints = "select 'complaint', name, value from stats where value > 0 and severity != 'info'"
    rows = [line.split("\t") for line in run("node", tool, path, complaints, *queries).stdout.splitlines()]
    assert [row for row in rows if row[0] == "complaint"] == []
    return rows
