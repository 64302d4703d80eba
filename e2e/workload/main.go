// Workload is what the end-to-end tests run in containers where busybox will not do.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	log.SetFlags(0)
	var err error
	args := os.Args[2:]
	switch os.Args[1] {
	case "serve": // ADDRESS
		err = serve(args[0])
	case "ask": // NETWORK ADDRESS LINE
		err = ask(args[0], args[1], args[2])
	case "lookup": // NAME
		err = lookup(args[0])
	case "srv": // NAME
		err = lookupSRV(args[0])
	case "burn":
		err = useCPU()
	case "nap": // on a timer of Go's
		time.Sleep(10 * time.Minute)
	case "hog": // MEBIBYTES
		err = useMemory(args[0])
	case "icmp": // opens the socket with which ping needs no capability
		_, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP)
	case "fill": // COUNT
		err = fillProcessLimit(args[0])
	case "noise": // BYTES
		err = noise(os.Stdout, args[0])
	default:
		err = fmt.Errorf("no such command: %s", os.Args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// serve echoes datagrams, and has each TCP connection do what its first line says.
func serve(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	go func() {
		for buffer := make([]byte, 1500); ; {
			if n, from, err := packets.ReadFrom(buffer); err == nil {
				_, _ = packets.WriteTo(buffer[:n], from)
			}
		}
	}()
	fmt.Println("listening")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go answer(conn.(*net.TCPConn))
	}
}

func answer(conn *net.TCPConn) {
	defer conn.Close()
	input := bufio.NewReader(conn)
	line, _ := input.ReadString('\n')
	verb, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch verb {
	case "echo":
		_, _ = io.Copy(conn, input)
	case "count": // answers only well after the client's half-close
		n, _ := io.Copy(io.Discard, input)
		time.Sleep(1500 * time.Millisecond)
		fmt.Fprintln(conn, n)
	case "noise":
		_ = noise(conn, argument)
	case "peer":
		fmt.Fprintln(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
	case "reset":
		_ = conn.SetLinger(0)
	case "deaf": // never reads
		time.Sleep(time.Hour)
	default: // without reading any further
		name, _ := os.Hostname()
		fmt.Fprintln(conn, verb, "from", name)
	}
}

func ask(network, address, line string) error {
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	fmt.Fprintln(conn, line)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Print(reply)
	return err
}

func lookup(name string) error {
	addresses, err := net.LookupHost(name)
	fmt.Println(strings.Join(addresses, " "))
	return err
}

func lookupSRV(name string) error {
	_, records, err := net.LookupSRV("", "", name)
	for _, record := range records {
		fmt.Println(record.Target, record.Port)
	}
	return err
}

// useCPU uses one second of processor time, however long that takes.
func useCPU() error {
	for {
		var used unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil || used.Sec >= 1 {
			return err
		}
	}
}

// useMemory allocates that much memory, and keeps it.
func useMemory(mebibytes string) error {
	n, err := strconv.Atoi(mebibytes)
	if err != nil {
		return err
	}
	held := bytes.Repeat([]byte{1}, n<<20)
	fmt.Println("holding")
	time.Sleep(time.Hour)
	runtime.KeepAlive(held)
	return nil
}

// noise writes pseudo-random bytes from a fixed seed, so that a test can compute the same ones.
func noise(w io.Writer, size string) error {
	n, err := strconv.ParseInt(size, 10, 64)
	if err != nil {
		return err
	}
	_, err = io.CopyN(w, rand.NewChaCha8([32]byte{}), n)
	return err
}
