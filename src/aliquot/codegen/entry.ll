; The way from Python into every kernel. It is compiled once, together with pool.ll.
;
;   launch(code: int, layout: bytes, *arrays) -> int
;
; unpacks the arrays into the words that entry.py's adapter at `code` expects, and calls it without the GIL.
; It returns the kernel's status, or BAD_STRIDES plus the position of an array that cannot be used as it lies.
; Python has compared the dtypes; everything on which memory safety depends is checked here.
;
; `layout` is 64-bit words: the number of strides, the number of scalars, then for each array whether it is
; written, its element size, its rank and its shape, then the scalars, of which the keeper is the last.

%Py_buffer = type { ptr, ptr, i64, i64, i32, i32, ptr, ptr, ptr, ptr, ptr }
%array = type { %Py_buffer, i64, i64, i64 }  ; view, written, first address, end address
%runner = type { ptr, i32, i32 }             ; run, threads, least_nanoseconds

@threads = global i32 1
@least_nanoseconds = global i32 0
@alone = internal global ptr null            ; A thread-local key. A thread that sets it does not use the pool.
@last_return = internal global i64 0
@name = private constant [7 x i8] c"launch\00"
@method = internal global { ptr, ptr, i32, ptr } { ptr @name, ptr @launch, i32 128, ptr null }  ; METH_FASTCALL

declare ptr @PyCFunction_NewEx(ptr, ptr, ptr)
declare ptr @PyLong_AsVoidPtr(ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyBytes_AsString(ptr)
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
declare void @PyErr_Clear()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyThread_tss_alloc()
declare i32 @PyThread_tss_create(ptr)
declare ptr @PyThread_tss_get(ptr)
declare i32 @PyThread_tss_set(ptr, ptr)

define void @make_key() {
  %key = call ptr @PyThread_tss_alloc()
  call i32 @PyThread_tss_create(ptr %key)
  store ptr %key, ptr @alone
  ret void
}

; Sets the calling thread's mark, and returns what it was.
define ptr @swap_alone(ptr %mark) {
  %key = load ptr, ptr @alone
  %before = call ptr @PyThread_tss_get(ptr %key)
  call i32 @PyThread_tss_set(ptr %key, ptr %mark)
  ret ptr %before
}

define ptr @make_launch() {
  %function = call ptr @PyCFunction_NewEx(ptr @method, ptr null, ptr null)
  ret ptr %function
}

; Whether the view fits its words of the layout, is aligned, has a contiguous last dimension and, if written,
; has rows that follow each other without overlap. Fills in `array` and `strides`.
define internal i1 @describe(ptr %array.at, ptr %words, ptr %strides) {
entry:
  %view = load %Py_buffer, ptr %array.at
  %data = extractvalue %Py_buffer %view, 0
  %itemsize = extractvalue %Py_buffer %view, 3
  %readonly = extractvalue %Py_buffer %view, 4
  %rank.narrow = extractvalue %Py_buffer %view, 5
  %shape = extractvalue %Py_buffer %view, 7
  %steps = extractvalue %Py_buffer %view, 8
  %rank = sext i32 %rank.narrow to i64
  %address = ptrtoint ptr %data to i64
  %expected = load [3 x i64], ptr %words
  %written.word = extractvalue [3 x i64] %expected, 0
  %expected.itemsize = extractvalue [3 x i64] %expected, 1
  %expected.rank = extractvalue [3 x i64] %expected, 2
  %expected.shape = getelementptr i64, ptr %words, i64 3
  %written = icmp ne i64 %written.word, 0
  %protected = icmp ne i32 %readonly, 0
  %wrong.access = and i1 %written, %protected
  %wrong.itemsize = icmp ne i64 %itemsize, %expected.itemsize
  %wrong.rank = icmp ne i64 %rank, %expected.rank
  %wrong.type = or i1 %wrong.itemsize, %wrong.rank
  %wrong = or i1 %wrong.type, %wrong.access
  br i1 %wrong, label %refuse, label %walk
walk:                                        ; From the last dimension outwards. All lengths are in bytes.
  %remaining = phi i64 [ %rank, %entry ], [ %axis, %innermost ], [ %axis, %outer ]
  %span = phi i64 [ %itemsize, %entry ], [ %span.next, %innermost ], [ %span.next, %outer ]
  %below = phi i64 [ 0, %entry ], [ %below.next, %innermost ], [ %below.next, %outer ]
  %dense = phi i64 [ %itemsize, %entry ], [ %dense.next, %innermost ], [ %dense.next, %outer ]
  %bits = phi i64 [ %address, %entry ], [ %bits.next, %innermost ], [ %bits.next, %outer ]
  %walked = icmp eq i64 %remaining, 0
  br i1 %walked, label %finish, label %dimension
dimension:
  %axis = sub i64 %remaining, 1
  %length.at = getelementptr i64, ptr %shape, i64 %axis
  %expected.length.at = getelementptr i64, ptr %expected.shape, i64 %axis
  %step.at = getelementptr i64, ptr %steps, i64 %axis
  %length = load i64, ptr %length.at
  %expected.length = load i64, ptr %expected.length.at
  %step.given = load i64, ptr %step.at
  %single = icmp eq i64 %length, 1           ; Its stride is then arbitrary, so pass the dense one.
  %step = select i1 %single, i64 %dense, i64 %step.given
  %last = sub i64 %length, 1
  %reach = mul i64 %last, %step
  %forwards = call i64 @llvm.smax.i64(i64 %reach, i64 0)
  %backwards = sub i64 %reach, %forwards
  %span.next = add i64 %span, %forwards
  %below.next = add i64 %below, %backwards
  %dense.next = mul i64 %length, %step
  %bits.next = or i64 %bits, %step
  %overlaps = icmp slt i64 %step, %span
  %wrong.step = and i1 %written, %overlaps
  %wrong.length = icmp ne i64 %length, %expected.length
  %wrong.dimension = or i1 %wrong.step, %wrong.length
  br i1 %wrong.dimension, label %refuse, label %place
place:
  %is.innermost = icmp eq i64 %remaining, %rank
  br i1 %is.innermost, label %innermost, label %outer
innermost:
  %contiguous = icmp eq i64 %step, %itemsize
  br i1 %contiguous, label %walk, label %refuse
outer:
  %stride = sdiv i64 %step, %itemsize
  %stride.at = getelementptr i64, ptr %strides, i64 %axis
  store i64 %stride, ptr %stride.at
  br label %walk
finish:
  %first = add i64 %address, %below
  %end = add i64 %address, %span
  %written.at = getelementptr %array, ptr %array.at, i32 0, i32 1
  %first.at = getelementptr %array, ptr %array.at, i32 0, i32 2
  %end.at = getelementptr %array, ptr %array.at, i32 0, i32 3
  store i64 %written.word, ptr %written.at
  store i64 %first, ptr %first.at
  store i64 %end, ptr %end.at
  %mask = sub i64 %itemsize, 1
  %misalignment = and i64 %bits, %mask
  %aligned = icmp eq i64 %misalignment, 0
  ret i1 %aligned
refuse:
  ret i1 false
}

; The position of an output whose addresses interleave with those of another array, among array number `newest`
; and those before it; otherwise -1.
define internal i64 @find_overlap(ptr %arrays, i64 %newest) {
entry:
  %a.at = getelementptr %array, ptr %arrays, i64 %newest, i32 1
  %a = load [3 x i64], ptr %a.at
  %a.written = extractvalue [3 x i64] %a, 0
  %a.first = extractvalue [3 x i64] %a, 1
  %a.end = extractvalue [3 x i64] %a, 2
  br label %next
next:
  %other = phi i64 [ 0, %entry ], [ %other.next, %compare ]
  %more = icmp ult i64 %other, %newest
  br i1 %more, label %compare, label %none
compare:
  %b.at = getelementptr %array, ptr %arrays, i64 %other, i32 1
  %b = load [3 x i64], ptr %b.at
  %b.written = extractvalue [3 x i64] %b, 0
  %b.first = extractvalue [3 x i64] %b, 1
  %b.end = extractvalue [3 x i64] %b, 2
  %a.reaches = icmp ugt i64 %a.end, %b.first
  %b.reaches = icmp ugt i64 %b.end, %a.first
  %meet = and i1 %a.reaches, %b.reaches
  %writers = or i64 %a.written, %b.written
  %written = icmp ne i64 %writers, 0
  %clash = and i1 %meet, %written
  %other.next = add i64 %other, 1
  br i1 %clash, label %found, label %next
found:
  %a.is.output = icmp ne i64 %a.written, 0
  %output = select i1 %a.is.output, i64 %newest, i64 %other
  ret i64 %output
none:
  ret i64 -1
}

; Waking a thread pays only for @least_nanoseconds of work. In a burst of calls a quarter of that will do, since the
; thread is spinning already, or the next calls will gain from it.
define internal i64 @call_without_gil(ptr %code, ptr %arguments, ptr %runner.argument) {
  %runner = alloca %runner
  %key = load ptr, ptr @alone
  %mark = call ptr @PyThread_tss_get(ptr %key)
  %shares = icmp eq ptr %mark, null
  %allowed = load i32, ptr @threads
  %threads = select i1 %shares, i32 %allowed, i32 1
  %then = load atomic i64, ptr @last_return monotonic, align 8
  %before = call i64 @now()
  %pause = sub i64 %before, %then
  %burst = icmp ult i64 %pause, 300000
  %least.cold = load i32, ptr @least_nanoseconds
  %least.hot = lshr i32 %least.cold, 2
  %least = select i1 %burst, i32 %least.hot, i32 %least.cold
  %runner.1 = insertvalue %runner { ptr @run, i32 0, i32 0 }, i32 %threads, 1
  %runner.2 = insertvalue %runner %runner.1, i32 %least, 2
  store %runner %runner.2, ptr %runner
  store ptr %runner, ptr %runner.argument
  %thread = call ptr @PyEval_SaveThread()
  %status.narrow = call i32 %code(ptr %arguments)
  %after = call i64 @now()
  store atomic i64 %after, ptr @last_return monotonic, align 8
  call void @PyEval_RestoreThread(ptr %thread)
  %status = sext i32 %status.narrow to i64
  ret i64 %status
}

define internal ptr @launch(ptr %self, ptr %objects, i64 %object.count) {
entry:
  %leading = load [2 x ptr], ptr %objects
  %code.object = extractvalue [2 x ptr] %leading, 0
  %layout.object = extractvalue [2 x ptr] %leading, 1
  %array.objects = getelementptr ptr, ptr %objects, i64 2
  %count = sub i64 %object.count, 2
  %code = call ptr @PyLong_AsVoidPtr(ptr %code.object)
  %layout = call ptr @PyBytes_AsString(ptr %layout.object)
  %header = load [2 x i64], ptr %layout
  %stride.count = extractvalue [2 x i64] %header, 0
  %scalar.count = extractvalue [2 x i64] %header, 1
  %first.words = getelementptr i64, ptr %layout, i64 2
  %scalars.offset = add i64 %count, %stride.count
  %runner.offset = add i64 %scalars.offset, %scalar.count
  %argument.count = add i64 %runner.offset, 1
  %arguments = alloca i64, i64 %argument.count
  %arrays = alloca %array, i64 %count
  %first.strides = getelementptr i64, ptr %arguments, i64 %count
  br label %next
next:
  %position = phi i64 [ 0, %entry ], [ %acquired, %accept ]
  %words = phi ptr [ %first.words, %entry ], [ %words.next, %accept ]
  %strides = phi ptr [ %first.strides, %entry ], [ %strides.next, %accept ]
  %more = icmp ult i64 %position, %count
  br i1 %more, label %acquire, label %call
acquire:
  %object.at = getelementptr ptr, ptr %array.objects, i64 %position
  %object = load ptr, ptr %object.at
  %array.at = getelementptr %array, ptr %arrays, i64 %position
  %error = call i32 @PyObject_GetBuffer(ptr %object, ptr %array.at, i32 24)  ; PyBUF_STRIDES
  %failed = icmp ne i32 %error, 0
  br i1 %failed, label %no.buffer, label %check
no.buffer:
  call void @PyErr_Clear()
  br label %refuse
check:
  %acquired = add i64 %position, 1
  %fits = call i1 @describe(ptr %array.at, ptr %words, ptr %strides)
  br i1 %fits, label %separate, label %refuse
separate:
  %overlapping = call i64 @find_overlap(ptr %arrays, i64 %position)
  %apart = icmp slt i64 %overlapping, 0
  br i1 %apart, label %accept, label %refuse
accept:
  %data = load ptr, ptr %array.at
  %pointer.at = getelementptr i64, ptr %arguments, i64 %position
  store ptr %data, ptr %pointer.at
  %rank.at = getelementptr i64, ptr %words, i64 2
  %rank = load i64, ptr %rank.at
  %word.count = add i64 %rank, 3
  %words.next = getelementptr i64, ptr %words, i64 %word.count
  %outer.rank = call i64 @llvm.usub.sat.i64(i64 %rank, i64 1)
  %strides.next = getelementptr i64, ptr %strides, i64 %outer.rank
  br label %next
refuse:
  %culprit = phi i64 [ %position, %no.buffer ], [ %position, %check ], [ %overlapping, %separate ]
  %held = phi i64 [ %position, %no.buffer ], [ %acquired, %check ], [ %acquired, %separate ]
  %refusal = add i64 %culprit, 1000          ; BAD_STRIDES
  br label %unwind
call:
  %scalars = getelementptr i64, ptr %arguments, i64 %scalars.offset
  %scalar.bytes = mul i64 %scalar.count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %scalars, ptr %words, i64 %scalar.bytes, i1 false)
  %runner.at = getelementptr i64, ptr %arguments, i64 %runner.offset
  %outcome = call i64 @call_without_gil(ptr %code, ptr %arguments, ptr %runner.at)
  br label %unwind
unwind:
  %status = phi i64 [ %refusal, %refuse ], [ %outcome, %call ], [ %status, %release ]
  %holding = phi i64 [ %held, %refuse ], [ %count, %call ], [ %released, %release ]
  %any = icmp ne i64 %holding, 0
  br i1 %any, label %release, label %done
release:
  %released = sub i64 %holding, 1
  %view.at = getelementptr %array, ptr %arrays, i64 %released
  call void @PyBuffer_Release(ptr %view.at)
  br label %unwind
done:
  %result = call ptr @PyLong_FromLongLong(i64 %status)
  ret ptr %result
}

declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.usub.sat.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
