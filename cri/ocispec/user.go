package ocispec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// maxAccountFile bounds an image's /etc/passwd and /etc/group.
const maxAccountFile = 10 << 20

func (b *builder) setUser() error {
	name, group, err := b.wantedUser()
	if err != nil {
		return err
	}
	passwd, err := readFromRoot(b.Files.Root, "/etc/passwd")
	if err != nil {
		return err
	}
	groups, err := readFromRoot(b.Files.Root, "/etc/group")
	if err != nil {
		return err
	}
	lookUp := func(who string) (*user.ExecUser, error) {
		return user.GetExecUser(who, &user.ExecUser{Home: "/"}, bytes.NewReader(passwd), bytes.NewReader(groups))
	}
	// Look up twice: GetExecUser lists the user's supplementary groups only if it is given no group.
	account, err := lookUp(name)
	if err != nil {
		return cause.Invalid.Errorf("look up the user in the image: %w", err)
	}
	primary, err := lookUp(name + ":" + group)
	if err != nil {
		return cause.Invalid.Errorf("look up the user in the image: %w", err)
	}
	if err := b.checkID("uid", int64(primary.Uid), b.IDs.UIDs); err != nil {
		return err
	}
	if err := b.checkID("gid", int64(primary.Gid), b.IDs.GIDs); err != nil {
		return err
	}
	b.home = cmp.Or(account.Home, "/")
	b.spec.Process.User.UID, b.spec.Process.User.GID = uint32(primary.Uid), uint32(primary.Gid)
	return b.setGroups(account.Sgids)
}

// wantedUser returns the user and group to run as, each a name or a number.
// The image's group applies only if the user comes from the image too.
func (b *builder) wantedUser() (name, group string, err error) {
	uid, gid := b.security.GetRunAsUser(), b.security.GetRunAsGroup()
	name = b.security.GetRunAsUsername()
	switch {
	case name != "" && uid != nil:
		return "", "", cause.Invalid.Errorf("run_as_user and run_as_username exclude each other")
	case uid != nil:
		name = strconv.FormatInt(uid.GetValue(), 10)
	case name == "" && gid != nil:
		return "", "", cause.Invalid.Errorf("run_as_group needs run_as_user or run_as_username")
	case name == "":
		name = b.Image.Config.User
	}
	name, group, _ = strings.Cut(name, ":")
	if gid != nil {
		group = strconv.FormatInt(gid.GetValue(), 10)
	}
	return name, group, nil
}

func (b *builder) setGroups(fromImage []int) error {
	// List the primary group too. Otherwise a setgid program could drop it, and
	// open files that deny access to that group (CVE-2023-25173).
	gids := []uint32{b.spec.Process.User.GID}
	for _, gid := range b.security.GetSupplementalGroups() {
		if err := b.checkID("gid", gid, b.IDs.GIDs); err != nil {
			return err
		}
		gids = append(gids, uint32(gid))
	}
	if b.security.GetSupplementalGroupsPolicy() == cri.SupplementalGroupsPolicy_Merge {
		for _, gid := range fromImage {
			if err := b.checkID("gid", int64(gid), b.IDs.GIDs); err != nil {
				b.warn("a group from the image's /etc/group is left out: %v", err)
			} else {
				gids = append(gids, uint32(gid))
			}
		}
	}
	slices.Sort(gids)
	b.spec.Process.User.AdditionalGids = slices.Compact(gids)
	return nil
}

// checkID refuses a uid or gid that is not mapped in the sandbox's user namespace.
func (b *builder) checkID(kind string, id int64, available uint32) error {
	switch {
	case id < 0:
		return cause.Invalid.Errorf("%s %d is negative", kind, id)
	case id < int64(available):
		return nil
	case b.IDs.Mode == api.SingleID:
		return cause.WrongState.Errorf(`the container needs %s %d, but this sandbox has a single id: %s; `+
			`then run "crib down" and "crib up"`, kind, id, b.IDs.WhySingle)
	}
	return cause.WrongState.Errorf(`the container needs %s %d, but this sandbox has only 0 to %d: `+
		`widen your range in /etc/sub%s, then run "crib down" and "crib up"`, kind, id, available-1, kind)
}

// readFromRoot reads a file in the container's root, and returns nil if it is missing. No process
// runs there yet, so no symbolic link can change between resolving the path and opening it.
func readFromRoot(root, name string) ([]byte, error) {
	path, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return nil, fmt.Errorf("find the image's %s: %w", name, err)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO must not block
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxAccountFile+1))
	if len(data) > maxAccountFile {
		return nil, cause.Invalid.Errorf("the image's %s is larger than %d MiB", name, maxAccountFile>>20)
	}
	return data, err
}
