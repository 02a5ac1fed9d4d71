; A parallel loop on top of a runner (see abi.py). Part of every threaded kernel, exported ones too.
;
; Each worker owns a share of the iterations and takes short runs from its front, so that it mostly sees
; consecutive iterations and can reuse its ring of rows. One that runs dry steals the back half of another's share.
;
; A share is one word, `first | end << 32`, so a compare-and-swap moves either end. It counts units of `grain`
; iterations, where `grain` is 1 unless the extent needs more than 31 bits.

%aq.runner = type { ptr, i32, i32 }          ; run, threads, least_nanoseconds
%aq.share = type { i64, [15 x i64] }         ; Padded, so that no two lie in one pair of cache lines.
%aq.loop = type { ptr, ptr, ptr, i64, i64, i64 }  ; body, closure, shares, workers, extent, grain

; How many workers a loop is worth: one for each of the runner's least_nanoseconds of work, and at least 1.
define internal i32 @aq.workers(ptr %runner, i64 %nanoseconds, i64 %extent) nounwind {
entry:
  %absent = icmp eq ptr %runner, null
  br i1 %absent, label %alone, label %weigh
weigh:
  %threads.at = getelementptr %aq.runner, ptr %runner, i32 0, i32 1
  %least.at = getelementptr %aq.runner, ptr %runner, i32 0, i32 2
  %threads.narrow = load i32, ptr %threads.at
  %least.narrow = load i32, ptr %least.at
  %threads = sext i32 %threads.narrow to i64
  %least = sext i32 %least.narrow to i64
  %free = icmp slt i64 %least, 1
  %divisor = select i1 %free, i64 1, i64 %least
  %shares = udiv i64 %nanoseconds, %divisor
  %worth = select i1 %free, i64 %threads, i64 %shares
  %few.threads = icmp slt i64 %threads, %worth
  %staffed = select i1 %few.threads, i64 %threads, i64 %worth
  %few.iterations = icmp slt i64 %extent, %staffed
  %workers = select i1 %few.iterations, i64 %extent, i64 %staffed
  %several = icmp sgt i64 %workers, 1
  br i1 %several, label %together, label %alone
together:
  %workers.narrow = trunc i64 %workers to i32
  ret i32 %workers.narrow
alone:
  ret i32 1
}

; Calls body(closure, worker, first, end) over disjoint runs that cover 0..extent.
define internal void @aq.parallel_for(ptr %runner, ptr %body, ptr %closure, i64 %extent, i32 %workers) nounwind noinline {
entry:
  %loop = alloca %aq.loop
  %nothing = icmp slt i64 %extent, 1
  br i1 %nothing, label %done, label %choose
choose:
  %several = icmp sgt i32 %workers, 1
  br i1 %several, label %divide, label %alone
alone:
  call void %body(ptr %closure, i32 0, i64 0, i64 %extent)
  br label %done
divide:
  %count = zext i32 %workers to i64
  %shares = alloca %aq.share, i64 %count
  %excess = lshr i64 %extent, 31
  %grain = add i64 %excess, 1
  %rounded = add i64 %extent, %excess
  %units = udiv i64 %rounded, %grain
  br label %deal
deal:
  %worker = phi i64 [ 0, %divide ], [ %next, %deal ]
  %first = phi i64 [ 0, %divide ], [ %end, %deal ]
  %next = add i64 %worker, 1
  %scaled = mul i64 %units, %next
  %end = udiv i64 %scaled, %count
  %end.high = shl i64 %end, 32
  %share = or i64 %first, %end.high
  %share.at = getelementptr %aq.share, ptr %shares, i64 %worker
  store i64 %share, ptr %share.at
  %more = icmp ult i64 %next, %count
  br i1 %more, label %deal, label %start
start:
  %loop.0 = insertvalue %aq.loop poison, ptr %body, 0
  %loop.1 = insertvalue %aq.loop %loop.0, ptr %closure, 1
  %loop.2 = insertvalue %aq.loop %loop.1, ptr %shares, 2
  %loop.3 = insertvalue %aq.loop %loop.2, i64 %count, 3
  %loop.4 = insertvalue %aq.loop %loop.3, i64 %extent, 4
  %loop.5 = insertvalue %aq.loop %loop.4, i64 %grain, 5
  store %aq.loop %loop.5, ptr %loop
  %run = load ptr, ptr %runner
  call void %run(ptr %runner, ptr @aq.work, ptr %loop, i32 %workers)
  br label %done
done:
  ret void
}

; One worker's part. It returns once it has seen every share empty.
define internal void @aq.work(ptr %loop.at, i32 %slot) nounwind {
entry:
  %loop = load %aq.loop, ptr %loop.at
  %body = extractvalue %aq.loop %loop, 0
  %closure = extractvalue %aq.loop %loop, 1
  %shares = extractvalue %aq.loop %loop, 2
  %workers = extractvalue %aq.loop %loop, 3
  %extent = extractvalue %aq.loop %loop, 4
  %grain = extractvalue %aq.loop %loop, 5
  %self = zext i32 %slot to i64
  %own.at = getelementptr %aq.share, ptr %shares, i64 %self
  br label %look
look:
  %owner = phi i64 [ %self, %entry ], [ %following, %pass ], [ %self, %take ], [ %self, %execute ],
                   [ %owner, %steal ], [ %self, %keep ]
  %share.at = getelementptr %aq.share, ptr %shares, i64 %owner
  %share = load atomic i64, ptr %share.at monotonic, align 8
  %first = and i64 %share, 4294967295
  %end = lshr i64 %share, 32
  %left = sub i64 %end, %first
  %empty = icmp eq i64 %left, 0
  br i1 %empty, label %pass, label %found
pass:
  %after = add i64 %owner, 1
  %wraps = icmp eq i64 %after, %workers
  %following = select i1 %wraps, i64 0, i64 %after
  %seen.all = icmp eq i64 %following, %self
  br i1 %seen.all, label %done, label %look
found:
  %own = icmp eq i64 %owner, %self
  br i1 %own, label %take, label %steal
take:                                        ; An eighth of what is left, rounded up.
  %left.up = add i64 %left, 7
  %length = lshr i64 %left.up, 3
  %advanced = add i64 %share, %length
  %taking = cmpxchg ptr %share.at, i64 %share, i64 %advanced monotonic monotonic
  %taken = extractvalue { i64, i1 } %taking, 1
  br i1 %taken, label %execute, label %look
execute:
  %stop = add i64 %first, %length
  %from = mul i64 %first, %grain
  %to.unclamped = mul i64 %stop, %grain
  %past = icmp ugt i64 %to.unclamped, %extent
  %to = select i1 %past, i64 %extent, i64 %to.unclamped
  call void %body(ptr %closure, i32 %slot, i64 %from, i64 %to)
  br label %look
steal:
  %half = lshr i64 %left, 1
  %middle = add i64 %first, %half
  %middle.high = shl i64 %middle, 32
  %front = or i64 %first, %middle.high
  %stealing = cmpxchg ptr %share.at, i64 %share, i64 %front monotonic monotonic
  %stolen = extractvalue { i64, i1 } %stealing, 1
  br i1 %stolen, label %keep, label %look
keep:                                        ; Our share is empty, so nobody else is changing it.
  %back = add i64 %share, %half
  store atomic i64 %back, ptr %own.at monotonic, align 8
  br label %look
done:
  ret void
}
