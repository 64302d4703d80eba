package explore

import (
	"slices"

	"crib/internal/usertext"
	"crib/lab/event"
)

// The kinds of upset that are not in event.Table.
const (
	failure   = "error"
	lostReply = "lost-reply"
	slow      = "slow"
)

// DefaultKinds are those that a search tries without --upsets. They leave out what takes minutes of real time.
var DefaultKinds = []string{failure, lostReply, "crashes", "changes"}

// groups are the values of --upsets that stand for several kinds.
func groups() map[string][]string {
	undoes := func(row event.Row) bool {
		return slices.ContainsFunc(event.Table, func(other event.Row) bool { return other.Undo == row.Name })
	}
	changes := eventsWhere(event.Row.IsRace)
	return map[string][]string{
		"crashes": eventsWhere(func(row event.Row) bool { return row.IsDefaultUpset }),
		"changes": changes,
		"races":   slices.Concat(changes, []string{slow}),
		"edit":    {string(event.EditImage), string(event.EditResources), string(event.EditConfig)},
		// An event that only ends another would change nothing.
		"all": append([]string{failure, lostReply, slow}, eventsWhere(func(row event.Row) bool { return !undoes(row) })...),
	}
}

func eventsWhere(keep func(event.Row) bool) (kinds []string) {
	for _, row := range event.Table {
		if keep(row) {
			kinds = append(kinds, string(row.Name))
		}
	}
	return kinds
}

// ParseKinds checks the values of --upsets, and returns each kind that they name, once.
func ParseKinds(names []string) (kinds []string, _ error) {
	groups, valid := groups(), append([]string{failure, lostReply, slow}, event.Names()...)
	for name := range groups {
		valid = append(valid, name)
	}
	slices.Sort(valid)
	for _, name := range names {
		if err := usertext.CheckName("upset", name, valid); err != nil {
			return nil, err
		}
		members, isGroup := groups[name]
		if !isGroup {
			members = []string{name}
		}
		for _, kind := range members {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, nil
}
