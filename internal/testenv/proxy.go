package testenv

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Proxy stands between clients and a server on loopback, and injects faults on exact replies.
type Proxy struct {
	Addr string
	// Requests counts what clients have written, and Dropped the replies that were lost, and Dials the connections.
	Requests, Dropped, Dials atomic.Int64

	target string
	mu     sync.Mutex
	links  map[*link]bool
	drop   func(request []byte) bool
	down   bool
	frozen bool
}

type link struct {
	client, server net.Conn
	// losesReply loses the next reply and the connection. frozen passes nothing on ever again.
	losesReply, frozen atomic.Bool
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// NewProxy listens until the test ends.
func NewProxy(t T, target string) *Proxy {
	t.Helper()
	listener := Closing(t, Must(net.Listen("tcp", "127.0.0.1:0")))
	p := &Proxy{Addr: listener.Addr().String(), target: target, links: map[*link]bool{}}
	t.Cleanup(func() { p.SetDown(true) })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.Dials.Add(1)
			go p.serve(client)
		}
	}()
	return p
}

// Client returns a client with default options.
func (p *Proxy) Client(t T) *redis.Client {
	return Closing(t, redis.NewClient(&redis.Options{Addr: p.Addr}))
}

func (p *Proxy) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// DropWhen loses the reply to each script call for which drop is true, after the server has run it. nil loses none.
func (p *Proxy) DropWhen(drop func(request []byte) bool) { p.set(func() { p.drop = drop }) }

// DropShare loses that share of replies at random.
func (p *Proxy) DropShare(share float64, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	p.DropWhen(func([]byte) bool { return random.Float64() < share })
}

// SetDown closes every connection, and while down, each new one.
func (p *Proxy) SetDown(down bool) {
	p.set(func() {
		p.down = down
		if down {
			for l := range p.links {
				l.close()
			}
		}
	})
}

// SetFrozen swallows all traffic and closes nothing. Connections that it has caught stay frozen.
func (p *Proxy) SetFrozen(frozen bool) {
	p.set(func() {
		p.frozen = frozen
		if frozen {
			for l := range p.links {
				l.frozen.Store(true)
			}
		}
	})
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.set(func() {
		p.links[l] = true
		l.frozen.Store(p.frozen)
		if p.down {
			l.close()
		}
	})
	defer p.set(func() { delete(p.links, l) })
	go l.pump(server, client, func(reply []byte) bool {
		if l.losesReply.Swap(false) && !bytes.HasPrefix(reply, []byte("-NOSCRIPT")) {
			p.Dropped.Add(1)
			return false
		}
		return true
	})
	l.pump(client, server, func(request []byte) bool {
		p.Requests.Add(1)
		// Those are the scripts, and the reads of large jobs.
		if start := request[:min(len(request), 24)]; bytes.Contains(start, []byte("\r\neval")) || bytes.Contains(start, []byte("\r\nhgetall")) {
			p.set(func() { l.losesReply.Store(p.drop != nil && p.drop(request)) })
		}
		return true
	})
}

func (l *link) pump(from, to net.Conn, pass func([]byte) bool) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && l.frozen.Load() {
			continue
		}
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
