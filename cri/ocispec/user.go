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
	passwd, passwdErr := readFromRoot(b.Files.Root, "/etc/passwd")
	groups, groupErr := readFromRoot(b.Files.Root, "/etc/group")
	if err := errors.Join(passwdErr, groupErr); err != nil {
		return err
	}
	lookUp := func(who string) (*user.ExecUser, error) {
		return user.GetExecUser(who, &user.ExecUser{Home: "/"}, bytes.NewReader(passwd), bytes.NewReader(groups))
	}
	// Only a look-up without a group lists the groups that the user is a member of.
	account, accountErr := lookUp(name)
	primary, primaryErr := lookUp(name + ":" + group)
	if err := cmp.Or(accountErr, primaryErr); err != nil {
		return cause.Invalid.Errorf("look up the user in the image: %w", err)
	}
	if err := cmp.Or(b.checkID("uid", int64(primary.Uid), b.IDs.UIDs), b.checkID("gid", int64(primary.Gid), b.IDs.GIDs)); err != nil {
		return err
	}
	b.home = cmp.Or(account.Home, "/")
	b.spec.Process.User.UID, b.spec.Process.User.GID = uint32(primary.Uid), uint32(primary.Gid)
	return b.setGroups(account.Sgids)
}

// wantedUser returns names or numbers. The image's group goes with the image's user only.
func (b *builder) wantedUser() (name, group string, err error) {
	uid, gid := b.security.GetRunAsUser(), b.security.GetRunAsGroup()
	switch name = b.security.GetRunAsUsername(); {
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
	// The primary group is listed too, or a setgid program could shed it (CVE-2023-25173).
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

func (b *builder) checkID(kind string, id int64, available uint32) error {
	switch {
	case id < 0:
		return cause.Invalid.Errorf("%s %d is negative", kind, id)
	case id < int64(available):
		return nil
	case b.IDs.Mode == api.SingleID:
		return cause.WrongState.Errorf(`the container needs %s %d, but this sandbox has a single id: %s; then run "crib down" and "crib up"`,
			kind, id, b.IDs.WhySingle)
	}
	return cause.WrongState.Errorf(`the container needs %s %d, but this sandbox has only 0 to %d: widen your range in /etc/sub%s, then run "crib down" and "crib up"`,
		kind, id, available-1, kind)
}

// readFromRoot returns nothing for a missing file. No process runs in the root
// yet, so its links cannot change between the two steps.
func readFromRoot(root, name string) ([]byte, error) {
	path, err := securejoin.SecureJoin(root, name)
	if err != nil {
		return nil, fmt.Errorf("find the image's %s: %w", name, err)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO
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
