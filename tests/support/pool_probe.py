"""A kernel written in LLVM text, which reports how the pool ran it."""

import functools
import struct

import numpy as np

from aliquot.codegen import llvm
from aliquot.codegen.abi import OK, read_ll
from aliquot.codegen.llvm_targets import host_target
from aliquot.runtime import threads

# Its words are a [3, extent] array of int64, that array's stride, the loop's expected nanoseconds, how many
# iterations must be running at once before any may end, and the runner.
_PROBE = """
declare i64 @pthread_self()
declare i32 @usleep(i32)

define internal void @body(ptr %closure, i32 %worker, i64 %first, i64 %end) {
entry:
  %shared = load { ptr, i64, i64, ptr }, ptr %closure
  %visits = extractvalue { ptr, i64, i64, ptr } %shared, 0
  %extent = extractvalue { ptr, i64, i64, ptr } %shared, 1
  %quorum = extractvalue { ptr, i64, i64, ptr } %shared, 2
  %arrivals = extractvalue { ptr, i64, i64, ptr } %shared, 3
  %thread = call i64 @pthread_self()
  %worker.wide = sext i32 %worker to i64
  atomicrmw add ptr %arrivals, i64 1 seq_cst
  br label %wait
wait:
  %naps = phi i64 [ 0, %entry ], [ %naps.next, %nap ]
  %arrived = load atomic i64, ptr %arrivals seq_cst, align 8
  %too.few = icmp slt i64 %arrived, %quorum
  %patient = icmp slt i64 %naps, 30000
  %stay = and i1 %too.few, %patient
  br i1 %stay, label %nap, label %loop
nap:
  call i32 @usleep(i32 1000)
  %naps.next = add i64 %naps, 1
  br label %wait
loop:
  %i = phi i64 [ %first, %wait ], [ %next, %loop ]
  %visits.at = getelementptr i64, ptr %visits, i64 %i
  %worker.at = getelementptr i64, ptr %visits.at, i64 %extent
  %thread.at = getelementptr i64, ptr %worker.at, i64 %extent
  atomicrmw add ptr %visits.at, i64 1 seq_cst
  store i64 %worker.wide, ptr %worker.at
  store i64 %thread, ptr %thread.at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %end
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i32 @probe(ptr %words) {
  %closure = alloca { ptr, i64, i64, ptr }
  %arrivals = alloca i64
  store i64 0, ptr %arrivals
  %given = load { ptr, i64, i64, i64, ptr }, ptr %words
  %visits = extractvalue { ptr, i64, i64, i64, ptr } %given, 0
  %extent = extractvalue { ptr, i64, i64, i64, ptr } %given, 1
  %nanoseconds = extractvalue { ptr, i64, i64, i64, ptr } %given, 2
  %quorum = extractvalue { ptr, i64, i64, i64, ptr } %given, 3
  %runner = extractvalue { ptr, i64, i64, i64, ptr } %given, 4
  %shared.0 = insertvalue { ptr, i64, i64, ptr } poison, ptr %visits, 0
  %shared.1 = insertvalue { ptr, i64, i64, ptr } %shared.0, i64 %extent, 1
  %shared.2 = insertvalue { ptr, i64, i64, ptr } %shared.1, i64 %quorum, 2
  %shared.3 = insertvalue { ptr, i64, i64, ptr } %shared.2, ptr %arrivals, 3
  store { ptr, i64, i64, ptr } %shared.3, ptr %closure
  %workers = call i32 @aq.workers(ptr %runner, i64 %nanoseconds, i64 %extent)
  call void @aq.parallel_for(ptr %runner, ptr @body, ptr %closure, i64 %extent, i32 %workers)
  %workers.negated = sub i32 0, %workers
  ret i32 %workers.negated
}
"""


@functools.cache
def _library() -> llvm.Library:
    return llvm.Library(llvm.compile_object(read_ll("parallel_for") + _PROBE, host_target()), "probe")


class Run:
    """A parallel loop of `extent` iterations. Each waits, for 30 s at most, until `quorum` have started."""

    def __init__(self, extent: int, *, nanoseconds: int = 0, quorum: int = 0) -> None:
        record = np.zeros((3, extent), np.int64)
        layout = struct.pack("9q", 1, 2, True, 8, 2, *record.shape, nanoseconds, quorum)
        status = threads.launcher()(_library().addresses["probe"], layout, record)
        assert status < OK
        self.workers = -status
        self.visits, self.slots, self.threads = record.tolist()
