package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"crib/internal/yamlfile"
	"crib/lab/calls"
	"crib/lab/event"
	"crib/lab/fault"
)

var actions = []Action{Apply, Do, Fault, Release, Clear, Run, Wait, Expect}

func (s *Scenario) readStep(node *yaml.Node) error {
	fields, err := yamlfile.FieldsOf(node, `a step such as "do: reboot"`)
	if err != nil {
		return err
	}
	step := Step{Line: node.Line, Timeout: DefaultTimeout}
	for _, f := range fields {
		_, ofCondition := new(Condition).keys()[f.Key]
		switch {
		case slices.Contains(actions, Action(f.Key)) && step.Action != "":
			return yamlfile.AtLine(f.Line, fmt.Errorf(`a step does one thing, and this has %s and %s; `+
				`start the second with "- ", or indent it`, step.Action, f.Key))
		case slices.Contains(actions, Action(f.Key)):
			step.Action = Action(f.Key)
		case ofCondition:
			return yamlfile.AtLine(f.Line, fmt.Errorf("%s belongs inside a wait or an expect; indent it further", f.Key))
		}
	}
	keys := step.keys()
	keys[string(Apply)] = s.readApply(&step)
	if err := keys.Read(fields); err != nil {
		return err
	}
	switch {
	case step.Action == "":
		return errors.New("the step does nothing; give it apply, do, fault, release, clear, run, wait or expect")
	case step.Action != Apply && fields.Find("static") != nil:
		return errors.New("static is only for apply")
	case step.Action != Fault && (fields.Find("optional") != nil || fields.Find("upset") != nil):
		return errors.New("optional and upset are only for fault")
	case step.Action != Run && fields.Find("timeout") != nil:
		return errors.New("timeout is only for run; a condition takes within")
	case step.Action != Do && step.Event != event.Event{}:
		return errors.New("down-for, grace, by, device, index, component, of and node are for do; " +
			"in a fault, indent them further")
	case step.Action == Expect && step.Condition.Fault != "":
		return errors.New("a fault is the scenario's own doing, so wait for it, and expect what Kubernetes does then")
	case step.Trigger && step.Control:
		return errors.New("a step cannot be both the trigger and part of the control")
	case step.Action == Expect && (step.Trigger || step.Control):
		return errors.New("a scenario and its control must expect the same, so an expect takes no trigger or control")
	}
	if step.Action == Do {
		if err := step.Event.Check(); err != nil {
			return err
		}
	}
	if err := step.checkStatic(); err != nil {
		return err
	}
	s.TraceAPI = s.TraceAPI || calls.IsRequest(step.Rule.Method)
	s.Steps = append(s.Steps, step)
	return nil
}

func (s *Step) keys() yamlfile.Keys {
	keys := yamlfile.Keys{
		"name":    yamlfile.Text(&s.Name),
		"trigger": yamlfile.Bool(&s.Trigger),
		"control": yamlfile.Bool(&s.Control),
		"static":  yamlfile.Bool(&s.Static),
		"timeout": yamlfile.Duration(&s.Timeout),

		"optional": yamlfile.Bool(&s.Optional),
		"upset":    yamlfile.Bool(&s.Upset),

		string(Apply):   s.readObjects,
		string(Run):     yamlfile.Scalar(&s.Command, parseCommand),
		string(Release): yamlfile.Scalar(&s.RuleName, parseRuleName),
		string(Clear):   yamlfile.Scalar(&s.RuleName, parseRuleName),
		string(Wait):    s.Condition.read,
		string(Expect):  s.Condition.read,
		string(Fault): func(node *yaml.Node) (err error) {
			s.Rule, err = fault.ReadRule(node)
			return err
		},
	}
	maps.Copy(keys, eventKeys(&s.Event))
	return keys
}

// eventKeys are "do", and the values that an event takes.
func eventKeys(e *event.Event) yamlfile.Keys {
	keys := yamlfile.Keys{string(Do): func(node *yaml.Node) error {
		if node.Kind == yaml.MappingNode {
			return errors.New("it takes an event's name, with any values beside it, as in {do: power-cut, down-for: 1m}")
		}
		return yamlfile.Text((*string)(&e.Do))(node)
	}}
	for _, p := range event.Params {
		keys[string(p.Key)] = yamlfile.Scalar(new(string), func(text string) (string, error) { return text, p.Set(e, text) })
	}
	return keys
}

func parseRuleName(text string) (string, error) { return text, fault.CheckName(text) }

func parseCommand(text string) (string, error) {
	const maxCommand = 100 << 10 // execve(2) takes no argument over 128 KiB
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("the command is empty")
	case len(text) > maxCommand:
		return "", fmt.Errorf("the command is longer than %d KiB", maxCommand>>10)
	}
	return text, nil
}
