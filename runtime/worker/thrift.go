package worker

import (
	"net"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// A thrift gives memory back to the system soon after a flood or an archive.
// Go would keep it for minutes, in every session's worker.
type thrift struct {
	release func() // lets go of buffers

	due       atomic.Bool
	allocated uint64 // in all, when memory was last given back
}

const (
	thriftDelay = 3 * time.Second
	thriftWorth = 1 << 20
)

// worked notes that memory may have been used.
func (t *thrift) worked() {
	if t.due.Swap(true) {
		return
	}
	time.AfterFunc(thriftDelay, func() {
		defer t.due.Store(false)
		t.release()
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		if metrics.Read(sample); sample[0].Value.Uint64()-t.allocated > thriftWorth {
			t.allocated = sample[0].Value.Uint64()
			debug.FreeOSMemory()
		}
	})
}

// A thriftyListener tells a thrift of each call that ends.
type thriftyListener struct {
	net.Listener
	thrift *thrift
}

func (l thriftyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return thriftyConn{conn, l.thrift}, err
}

type thriftyConn struct {
	net.Conn
	thrift *thrift
}

func (c thriftyConn) Close() error {
	c.thrift.worked()
	return c.Conn.Close()
}
