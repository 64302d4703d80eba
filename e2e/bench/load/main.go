// Load produces and consumes the benchmark's data, in a container or outside. It does
// as little as it can, so that the time measured is that of the transport.
//
//	load source BYTES          writes that many
//	load sink BYTES            reads that many, and says "ok"
//	load lines COUNT           writes lines of 100 bytes and then "end", and stays
//	load serve ADDRESS         is a source or a sink, as the first line of each connection says
//	load send ADDRESS BYTES    feeds a server's sink, and prints the seconds that it took
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

const chunk = 128 << 10

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(args []string, in io.Reader, out io.Writer) error {
	if len(args) < 2 {
		return fmt.Errorf("%q: want a command and its argument", args)
	}
	if args[0] == "serve" {
		return serve(args[1])
	}
	n, err := strconv.Atoi(args[len(args)-1])
	if err != nil {
		return err
	}
	switch args[0] {
	case "source":
		return move(n, out.Write)
	case "sink":
		if err := move(n, in.Read); err != nil {
			return err
		}
		_, err := fmt.Fprintln(out, "ok")
		return err
	case "lines":
		return lines(out, n)
	case "send":
		return send(args[1], n)
	}
	return fmt.Errorf("no such command: %s", args[0])
}

// move calls a Read or a Write until it has done n bytes.
func move(n int, step func([]byte) (int, error)) error {
	for buffer := make([]byte, min(n, chunk)); n > 0; {
		done, err := step(buffer[:min(n, chunk)])
		n -= done
		if err != nil && n > 0 {
			return err
		}
	}
	return nil
}

func lines(out io.Writer, count int) error {
	buffered, line := bufio.NewWriterSize(out, chunk), strings.Repeat("x", 99)+"\n"
	for range count {
		_, _ = buffered.WriteString(line) // Flush reports it
	}
	fmt.Fprintln(buffered, "end")
	if err := buffered.Flush(); err != nil {
		return err
	}
	time.Sleep(time.Hour)
	return nil
}

func serve(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			in := bufio.NewReader(conn)
			line, _ := in.ReadString('\n')
			if args := strings.Fields(line); len(args) == 2 && (args[0] == "source" || args[0] == "sink") {
				_ = run(args, in, conn) // the client notices
			}
		}()
	}
}

func send(address string, n int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	began := time.Now()
	fmt.Fprintln(conn, "sink", n)
	if err := move(n, conn.Write); err != nil {
		return err
	}
	if err := move(len("ok\n"), conn.Read); err != nil {
		return err
	}
	fmt.Println(time.Since(began).Seconds())
	return nil
}
