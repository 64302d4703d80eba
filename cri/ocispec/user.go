package ocispec

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// setUser looks ids up in the image alone, as containerd does: no volume changes who a container runs as.
func (b *builder) setUser() error {
	name, group, err := b.wantedUser()
	if err != nil {
		return err
	}
	image := view{root: b.Files.Root}
	passwd, err := image.readAccounts("/etc/passwd")
	if err != nil {
		return err
	}
	groups, err := image.readAccounts("/etc/group")
	if err != nil {
		return err
	}
	primary, err := user.GetExecUser(name+":"+group, nil, bytes.NewReader(passwd), bytes.NewReader(groups))
	if err != nil {
		return cause.Invalid.Errorf("look up the user in the image: %w", err)
	}
	if err := b.checkID("uid", int64(primary.Uid), b.IDs.UIDs); err != nil {
		return err
	}
	if err := b.checkID("gid", int64(primary.Gid), b.IDs.GIDs); err != nil {
		return err
	}
	b.spec.Process.User.UID, b.spec.Process.User.GID = uint32(primary.Uid), uint32(primary.Gid)
	memberOf, err := memberships(cmp.Or(name, "0"), passwd, groups)
	if err != nil {
		return cause.Invalid.Errorf("look up the user's groups in the image: %w", err)
	}
	return b.setGroups(memberOf, name != "")
}

// memberships returns the groups that list a user, given by name or number.
// Like containerd, it leaves out a group of the user's own name.
func memberships(name string, passwd, groups []byte) (gids []int, err error) {
	if uid, err := strconv.Atoi(name); err == nil {
		name = findAccount(passwd, uid).Name
	}
	found, err := user.ParseGroupFilter(bytes.NewReader(groups), func(g user.Group) bool {
		return name != "" && g.Name != name && slices.Contains(g.List, name)
	})
	for _, group := range found {
		gids = append(gids, group.Gid)
	}
	return gids, err
}

// findAccount returns the first entry for uid, or the zero User if there is none or the file cannot be parsed.
func findAccount(passwd []byte, uid int) user.User {
	found, _ := user.ParsePasswdFilter(bytes.NewReader(passwd), func(u user.User) bool { return u.Uid == uid })
	if len(found) == 0 {
		return user.User{}
	}
	return found[0]
}

// setHome reads /etc/passwd as the container will see it, since runc does so from inside.
func (b *builder) setHome() error {
	passwd, err := newView(b.Files.Root, b.spec.Mounts).readAccounts("/etc/passwd")
	if err != nil {
		b.warn("the user's home folder is unknown: %v", err)
	}
	b.home = cmp.Or(findAccount(passwd, int(b.spec.Process.User.UID)).Home, "/")
	return nil
}

// wantedUser returns the user and group to run as, each a name or a number.
// The image's group applies only if the user comes from the image too.
func (b *builder) wantedUser() (name, group string, err error) {
	uid, gid := b.security.GetRunAsUser(), b.security.GetRunAsGroup()
	name = b.security.GetRunAsUsername()
	switch {
	case name != "": // the name wins over a number, as in containerd
	case uid != nil:
		name = strconv.FormatInt(uid.GetValue(), 10)
	case gid != nil:
		return "", "", cause.Invalid.Errorf("run_as_group needs run_as_user or run_as_username")
	default:
		name = b.Image.Config.User
	}
	name, group, _ = strings.Cut(name, ":")
	if gid != nil {
		group = strconv.FormatInt(gid.GetValue(), 10)
	}
	return name, group, nil
}

func (b *builder) setGroups(fromImage []int, userNamed bool) error {
	merge := b.security.GetSupplementalGroupsPolicy() == cri.SupplementalGroupsPolicy_Merge
	gids := slices.Clone(b.cdi.gids)
	// List the primary group too. Otherwise a setgid program could drop it, and open files that deny access
	// to that group (CVE-2023-25173). containerd omits it for the default root under the strict policy.
	if merge || userNamed {
		gids = append(gids, b.spec.Process.User.GID)
	}
	for _, gid := range b.security.GetSupplementalGroups() {
		if err := b.checkID("gid", gid, b.IDs.GIDs); err != nil {
			return err
		}
		gids = append(gids, uint32(gid))
	}
	if merge {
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
