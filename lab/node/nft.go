package node

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"crib/lab/spec"
)

// kube-proxy sends nft all its rules in one transaction, which must fit in a netlink socket's send
// buffer. Only the real root can enlarge that past net.core.wmem_max, and before nft 1.0.8 nobody else
// gets more than the default, which a hundred or so Services fill. So the nft on kube-proxy's PATH
// gives each transaction to crib, which runs the real one, in pieces if it is too long.
const (
	// NftName is the argv[0] of that role.
	NftName = nftDir + "/in-pieces"
	// nftDir comes first on kube-proxy's PATH. The sandbox has a /run of its own.
	nftDir = "/run/crib-kube"
	// realNft is the variable that holds the path of the real program.
	realNft = "CRIB_NFT"
)

// nftScript passes on the twenty or so other calls of kube-proxy's start, since a shell starts much sooner than crib.
const nftScript = `#!/bin/sh
[ "$*" = "-f -" ] && exec ` + NftName + `
exec "$` + realNft + `" "$@"
`

// linkNft puts that script in nftDir, and makes NftName lead to this process's executable.
func linkNft() error {
	if err := os.RemoveAll(nftDir); err != nil {
		return err
	}
	if err := os.Mkdir(nftDir, 0o700); err != nil {
		return err
	}
	// A child that another thread forks would keep the file open for writing, and execve(2) then refuses it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(nftDir+"/nft", []byte(nftScript), 0o700); err != nil {
		return err
	}
	return os.Symlink(fmt.Sprintf("/proc/%d/exe", os.Getpid()), NftName)
}

// nameProtocols gives the node an /etc/protocols if the host has none, as a small container may not. nft would list 6
// for tcp, and a kube-proxy that starts again would take every Service's element for a stale one, and delete it.
func (n *Node) nameProtocols(ctx context.Context) error {
	const path = "/etc/protocols"
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	files := spec.Files{path: []byte("tcp 6 TCP\nudp 17 UDP\nsctp 132 SCTP\n")}
	if err := putFiles(ctx, n.Info.Layout, files); err != nil {
		return fmt.Errorf("%w; install the package netbase, which has that file", err)
	}
	return nil
}

// Nft runs the nft role, and returns its exit code.
func Nft() int {
	transaction, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = applyInPieces(os.Getenv(realNft), slices.Collect(bytes.Lines(transaction)))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// applyInPieces halves a transaction until the pieces fit. kube-proxy writes one command a line, each
// after those that it depends on, so the result is the same. It is only not reached in one step.
func applyInPieces(nft string, commands [][]byte) error {
	cmd := exec.Command(nft, "-f", "-")
	cmd.Stdin = bytes.NewReader(bytes.Join(commands, nil))
	output, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	if len(commands) < 2 || !bytes.Contains(output, []byte("Message too long")) {
		return fmt.Errorf("%.4000s%s: %w", output, nft, err)
	}
	half := len(commands) / 2
	if err := applyInPieces(nft, commands[:half]); err != nil {
		return err
	}
	return applyInPieces(nft, commands[half:])
}
