package demo

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
)

// WorkloadCommand is the subcommand of "crib demo" that runs Workload.
const WorkloadCommand = "workload"

const workloadPort = 80

// Workload is the program in the demo's container. It is part of crib, because the host may have no web server.
func Workload() error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	// It listens first, so an answer on stdout shows that the port is open.
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", workloadPort))
	if err != nil {
		return err
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println("I heard", lines.Text())
		}
	}()
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "served by ", name)
	}))
}
