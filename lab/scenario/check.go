package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/nodes"
	"crib/lab/spec"
)

// checkEvent refuses one that cannot happen to the scenario's node.
func (s *Scenario) checkEvent(e event.Event) error {
	switch {
	case e.Do == "":
		return nil
	case e.NeedsAPI() && !s.Cluster:
		return fmt.Errorf("%s, and %v needs an API server", onlyKubelet, e)
	}
	if err := s.checkNodeOf(e); err != nil || e.Device == "" {
		return err
	}
	devices := s.Devices()
	if _, isOfNode := devices[e.Device]; !isOfNode && e.Do.Row().EndsDriver {
		return nil // only a run can tell the names of the user's drivers
	}
	if len(devices) == 0 {
		return errors.New("the node has no device; give it devices or dra-devices")
	}
	if err := usertext.CheckName("device", e.Device, slices.Sorted(maps.Keys(devices))); err != nil {
		return err
	}
	if count := devices[e.Device]; e.DeviceIndex() >= count {
		return fmt.Errorf("the node has %d of %s, and their index counts from 0", count, e.Device)
	}
	return nil
}

func (s *Scenario) checkNodeOf(e event.Event) error {
	names := []string{nodes.First}
	for _, added := range s.AddedNodes() {
		names = append(names, added.Name)
	}
	switch {
	case s.Mentions("node add"): // only a run can tell
		return nil
	case e.Do.Row().NeedsNodes && len(names) == 1:
		return fmt.Errorf(`%s needs several nodes, as with "nodes: 2"`, e.Do)
	}
	return usertext.CheckName("node", cmp.Or(e.Node, nodes.First), names)
}

// Devices returns the most that any node has of each, of both kinds of plugin.
func (s *Scenario) Devices() map[string]int {
	all := map[string]int{}
	for _, node := range append(s.AddedNodes(), spec.AddedNode{Shape: s.Node}) {
		for _, kind := range []map[string]int{node.Shape.Devices, node.Shape.DRADevices} {
			for name, count := range kind {
				all[name] = max(all[name], count)
			}
		}
	}
	return all
}

// checkRuleNames refuses a step that names a rule which is not in force by then, in the scenario or in its control.
func (s *Scenario) checkRuleNames() error {
	if s.Mentions("crib fault") { // a command may add and clear rules too
		return nil
	}
	for _, control := range []bool{false, true} {
		inForce := map[string]fault.Rule{}
		for _, step := range s.StepsOf(control) {
			name := cmp.Or(step.Rule.Name, step.RuleName, step.Condition.Fault)
			rule, isInForce := inForce[name]
			var err error
			switch {
			case name == "":
			case step.Action == Fault && isInForce:
				err = fmt.Errorf("there is a fault named %s already; clear it first", name)
			case step.Action == Fault:
				inForce[name] = step.Rule
			case !isInForce && control:
				err = fmt.Errorf(`the control has no fault named %s by then; give this step "trigger: true" too`, name)
			case !isInForce:
				err = fmt.Errorf(`no fault named %s is in force by then; give a rule "name: %[1]s"`, name)
			case step.Action == Release && !rule.Hold:
				err = fmt.Errorf(`fault %s has no "hold: true", so there is nothing to release; clear it`, name)
			case step.Action == Clear:
				delete(inForce, name)
			}
			if err != nil {
				return yamlfile.AtLine(step.Line, err)
			}
		}
	}
	return nil
}
