package rpc

import (
	"cmp"
	"errors"
	"io"
	"sync"
)

// An inlet hands a call's data from the goroutine that reads its connection to
// the one that wants it, as an io.Pipe would. But under io.Copy the first writes
// to the destination itself, since each goroutine woken delays a key's echo.
type inlet struct {
	mu      sync.Mutex
	changed sync.Cond
	data    []byte    // put, and not yet taken
	sink    io.Writer // while WriteTo runs
	pouring bool      // a write to sink is under way
	poured  int64
	err     error // why no more will come
}

// errDrained is the end of the data, as opposed to some writer's io.EOF.
var errDrained = errors.New("drained")

func newInlet() *inlet {
	in := new(inlet)
	in.changed.L = &in.mu
	return in
}

// put returns when data has been taken, or nobody wants it.
func (in *inlet) put(data []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.data = data; len(in.data) > 0 && in.err == nil; {
		if in.sink != nil {
			in.pour()
		} else {
			in.changed.Broadcast()
			in.changed.Wait()
		}
	}
}

// pour lets go of the lock while it writes.
func (in *inlet) pour() {
	sink, data := in.sink, in.data
	in.data, in.pouring = nil, true
	in.mu.Unlock()
	n, err := sink.Write(data)
	in.mu.Lock()
	in.pouring, in.poured = false, in.poured+int64(n)
	if in.err = cmp.Or(in.err, err); in.err != nil {
		in.changed.Broadcast()
	}
}

// end makes reads fail with err, or io.EOF if that is nil. The first end counts.
func (in *inlet) end(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.err = cmp.Or(in.err, err, errDrained)
	in.changed.Broadcast()
}

func (in *inlet) Read(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.data) == 0 && in.err == nil {
		in.changed.Wait()
	}
	if errors.Is(in.err, errDrained) {
		return 0, io.EOF
	} else if in.err != nil {
		return 0, in.err
	}
	n := copy(p, in.data)
	if in.data = in.data[n:]; len(in.data) == 0 {
		in.changed.Broadcast()
	}
	return n, nil
}

// WriteTo drops whatever comes after a write that failed.
func (in *inlet) WriteTo(w io.Writer) (int64, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sink, in.poured = w, 0
	in.changed.Broadcast()
	for in.err == nil || in.pouring {
		in.changed.Wait()
	}
	if in.sink = nil; errors.Is(in.err, errDrained) {
		return in.poured, nil
	}
	return in.poured, in.err
}
