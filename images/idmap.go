package images

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moby/sys/user"
)

// idMap holds the users and groups that exist in this user namespace.
type idMap struct{ uids, gids idRanges }

type idRanges []user.IDMap

func currentIDMap() (idMap, error) {
	uids, err := user.ParseIDMapFile("/proc/self/uid_map")
	if err != nil {
		return idMap{}, err
	}
	gids, err := user.ParseIDMapFile("/proc/self/gid_map")
	return idMap{uids, gids}, err
}

// String is stored with each layer and is part of its name, so it must not change.
func (m idMap) String() string { return fmt.Sprintf("uids %s gids %s", m.uids, m.gids) }

func (r idRanges) String() string {
	parts := make([]string, len(r))
	for i, m := range r {
		parts[i] = fmt.Sprintf("%d:%d:%d", m.ID, m.ParentID, m.Count)
	}
	return strings.Join(parts, ",")
}

// squash returns the id if it exists here, and else root's.
func (r idRanges) squash(id int) int {
	if slices.ContainsFunc(r, func(m user.IDMap) bool { return int64(id) >= m.ID && int64(id)-m.ID < m.Count }) {
		return id
	}
	return 0
}
