; The thread pool: the `run` of a runner (see abi.py). It never touches Python objects or the GIL.
;
; The caller does slot 0, and offers slot i to worker i through that worker's state word. When the caller has
; finished it takes back each offer that nobody accepted, so it waits for running tasks but never for a thread
; to start or wake. A worker spins briefly after each task, then sleeps on its own lock.
;
; A worker's states:  0 not started,  1 idle,  2 asleep,  3 offered a slot,  4 running it.

%worker = type { i32, i32, ptr, [112 x i8] }  ; state, slot, lock; padded to a pair of cache lines
%pool = type { i32, ptr, ptr, [104 x i8], [1024 x %worker] }  ; busy, task, closure, workers

@pool = internal global %pool zeroinitializer, align 128

declare i32 @clock_gettime(i32, ptr)
declare i32 @sched_yield()
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_detach(ptr)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)

; In the child of a fork, whose only thread is the one that forked.
define void @forget_workers() nounwind {
  %end = getelementptr %pool, ptr null, i32 1
  %bytes = ptrtoint ptr %end to i64
  call void @llvm.memset.p0.i64(ptr @pool, i8 0, i64 %bytes, i1 false)
  ret void
}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; Nanoseconds on clock 0, the only one whose number is the same everywhere. It can be set back, so intervals
; are compared as unsigned.
define internal i64 @now() nounwind noinline {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 0, ptr %time)
  %fraction.at = getelementptr i64, ptr %time, i32 1
  %seconds = load i64, ptr %time
  %fraction = load i64, ptr %fraction.at
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %fraction
  ret i64 %now
}

define internal void @run_task(i32 %slot) nounwind {
  %task = load ptr, ptr getelementptr (%pool, ptr @pool, i32 0, i32 1)
  %closure = load ptr, ptr getelementptr (%pool, ptr @pool, i32 0, i32 2)
  call void %task(ptr %closure, i32 %slot)
  ret void
}

; A worker's life.
define internal ptr @serve(ptr %self) nounwind {
entry:
  %slot.at = getelementptr %worker, ptr %self, i32 0, i32 1
  %lock.at = getelementptr %worker, ptr %self, i32 0, i32 2
  %slot = load i32, ptr %slot.at
  %lock = load ptr, ptr %lock.at
  br label %rest
rest:
  %since = call i64 @now()
  br label %poll
poll:
  %state = load atomic i32, ptr %self monotonic, align 4
  %offered = icmp eq i32 %state, 3
  br i1 %offered, label %accept, label %spin
accept:
  %accepting = cmpxchg ptr %self, i32 3, i32 4 acquire monotonic
  %accepted = extractvalue { i32, i1 } %accepting, 1
  br i1 %accepted, label %work, label %rest
work:
  call void @run_task(i32 %slot)
  store atomic i32 1, ptr %self release, align 4
  br label %rest
spin:                                        ; Yielding keeps a spinner from starving a thread on its core.
  call i32 @sched_yield()
  %now = call i64 @now()
  %idle = sub i64 %now, %since
  %tired = icmp ugt i64 %idle, 300000
  br i1 %tired, label %doze, label %poll
doze:
  %dozing = cmpxchg ptr %self, i32 1, i32 2 acq_rel monotonic
  %asleep = extractvalue { i32, i1 } %dozing, 1
  br i1 %asleep, label %sleep, label %poll
sleep:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %rest
}

; If the system refuses a lock or a thread, this worker's offers are simply never accepted.
define internal void @start(ptr %self, i32 %slot) nounwind {
entry:
  %thread.at = alloca ptr
  %lock = call ptr @PyThread_allocate_lock()
  %refused = icmp eq ptr %lock, null
  br i1 %refused, label %done, label %create
create:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 0)
  %slot.at = getelementptr %worker, ptr %self, i32 0, i32 1
  %lock.at = getelementptr %worker, ptr %self, i32 0, i32 2
  store i32 %slot, ptr %slot.at
  store ptr %lock, ptr %lock.at
  %error = call i32 @pthread_create(ptr %thread.at, ptr null, ptr @serve, ptr %self)
  %created = icmp eq i32 %error, 0
  br i1 %created, label %detach, label %done
detach:
  %thread = load ptr, ptr %thread.at
  call i32 @pthread_detach(ptr %thread)
  br label %done
done:
  ret void
}

define internal void @offer(ptr %self, i32 %slot) nounwind {
entry:
  %was = atomicrmw xchg ptr %self, i32 3 acq_rel
  switch i32 %was, label %done [ i32 0, label %start
                                 i32 2, label %wake ]
start:
  call void @start(ptr %self, i32 %slot)
  br label %done
wake:
  %lock.at = getelementptr %worker, ptr %self, i32 0, i32 2
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  br label %done
done:
  ret void
}

; Returns when `slot` is done, having run it here if its worker has not accepted it.
define internal void @collect(ptr %self, i32 %slot) nounwind {
entry:
  %withdrawing = cmpxchg ptr %self, i32 3, i32 1 acquire acquire
  %withdrawn = extractvalue { i32, i1 } %withdrawing, 1
  br i1 %withdrawn, label %work, label %wait
work:
  call void @run_task(i32 %slot)
  br label %done
wait:
  %since = call i64 @now()
  br label %poll
poll:
  %state = load atomic i32, ptr %self acquire, align 4
  %running = icmp eq i32 %state, 4
  br i1 %running, label %spin, label %done
spin:                                        ; A yield can cost a whole time slice, so a short wait makes none.
  %now = call i64 @now()
  %waited = sub i64 %now, %since
  %long = icmp ugt i64 %waited, 100000
  br i1 %long, label %yield, label %poll
yield:
  call i32 @sched_yield()
  br label %poll
done:
  ret void
}

define internal void @run(ptr %runner, ptr %task, ptr %closure, i32 %slots) nounwind {
entry:
  %several = icmp sgt i32 %slots, 1
  br i1 %several, label %claim, label %alone
claim:
  %claiming = cmpxchg ptr @pool, i32 0, i32 1 acquire monotonic
  %claimed = extractvalue { i32, i1 } %claiming, 1
  br i1 %claimed, label %publish, label %alone
alone:                                       ; The pool is busy with another caller's job.
  %own = phi i32 [ 0, %entry ], [ 0, %claim ], [ %own.next, %alone ]
  call void %task(ptr %closure, i32 %own)
  %own.next = add i32 %own, 1
  %own.more = icmp slt i32 %own.next, %slots
  br i1 %own.more, label %alone, label %done
publish:
  store ptr %task, ptr getelementptr (%pool, ptr @pool, i32 0, i32 1)
  store ptr %closure, ptr getelementptr (%pool, ptr @pool, i32 0, i32 2)
  br label %offer
offer:
  %offered = phi i32 [ 1, %publish ], [ %offered.next, %offer ]
  %offered.to = getelementptr %pool, ptr @pool, i32 0, i32 4, i32 %offered
  call void @offer(ptr %offered.to, i32 %offered)
  %offered.next = add i32 %offered, 1
  %offered.more = icmp slt i32 %offered.next, %slots
  br i1 %offered.more, label %offer, label %work
work:
  call void %task(ptr %closure, i32 0)
  br label %collect
collect:
  %awaited = phi i32 [ 1, %work ], [ %awaited.next, %collect ]
  %awaited.from = getelementptr %pool, ptr @pool, i32 0, i32 4, i32 %awaited
  call void @collect(ptr %awaited.from, i32 %awaited)
  %awaited.next = add i32 %awaited, 1
  %awaited.more = icmp slt i32 %awaited.next, %slots
  br i1 %awaited.more, label %collect, label %release
release:
  store atomic i32 0, ptr @pool release, align 4
  br label %done
done:
  ret void
}
