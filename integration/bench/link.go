package main

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	. "github.com/yoke/yoke/internal/testenv"
)

// slowLink returns an address that leads to target, and delays each reply without holding up those behind it.
func slowLink(env T, target string, delay time.Duration) string {
	listener := Closing(env, Must(net.Listen("tcp", "127.0.0.1:0")))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, Must(net.Dial("tcp", target)), delay)
		}
	}()
	return listener.Addr().String()
}

func relay(client, server net.Conn, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	line := make(chan packet, 4096)
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	go func() {
		defer close(line)
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			line <- packet{time.Now().Add(delay), append([]byte(nil), buffer[:n]...)}
		}
	}()
	for p := range line {
		// time.Sleep would round up to the next millisecond of an idle process, and so up to double the delay.
		for left := time.Until(p.due); left > 0; left = time.Until(p.due) {
			_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(left.Nanoseconds())))
		}
		_, _ = client.Write(p.data)
	}
	_ = client.Close()
}
