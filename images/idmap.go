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

// UnpackedForOthers counts the images in a store that a sandbox with these id maps would treat as absent.
func UnpackedForOthers(dir string, uids, gids []user.IDMap) (count int, err error) {
	s := Store{ids: idMap{uids, gids}}
	s.index, err = readIndex(dir)
	for _, record := range s.index.Images {
		if s.checkIDMapLocked(record) != nil {
			count++
		}
	}
	return count, err
}

// squash returns the id if it exists here, and else root's.
func (r idRanges) squash(id int) int {
	if slices.ContainsFunc(r, func(m user.IDMap) bool { return int64(id) >= m.ID && int64(id)-m.ID < m.Count }) {
		return id
	}
	return 0
}
