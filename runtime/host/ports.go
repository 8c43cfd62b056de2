package host

import (
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// Sessions' ports lie above the well-known development ones, and below those
// that the kernel hands out.
const (
	firstPort = 10000
	ranges    = 2200
)

// reservePorts returns the first of the session's ports. It begins at random,
// since other owners on the machine choose without knowing of ours.
func (h *host) reservePorts(req wire.StartRequest) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if req.Port != 0 {
		return req.Port, nil
	}
	taken := slices.AppendSeq(req.Taken, maps.Values(h.ports))
	for i, start := 0, rand.IntN(ranges); i < ranges; i++ {
		if port := firstPort + (start+i)%ranges*wire.Ports; !slices.Contains(taken, port) && unused(port) {
			h.ports[req.Place.Session] = port
			return port, nil
		}
	}
	return 0, errors.New("the machine has no free range of ports left: stop some sessions")
}

func unused(first int) bool {
	for port := first; port < first+wire.Ports; port++ {
		l, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
		if errors.Is(err, syscall.EADDRINUSE) {
			return false
		} else if err == nil {
			l.Close()
		}
	}
	return true
}
