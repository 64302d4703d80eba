package jq

import (
	"fmt"
	"testing"
)

func TestOperands(t *testing.T) {
	const input = `{"status": {"phase": "Pending", "list": [{"state": {"waiting": {}}, "n": 1}, {"n": 2}]}}`
	for text, want := range map[string]string{
		`.status.phase == "Running"`:                      `[{.status.phase "Pending"}]`,
		`.status.list | length == 3`:                      `[{.status.list | length 2}]`,
		`.status.list[0].state.running.startedAt`:         `[{.status.list[0].state {"waiting":{}}}]`,
		`.status | (.phase != "Pending" and .list[].n>2)`: `[{.status | .phase "Pending"} {.status | .list[].n 1, 2}]`,
		`.status.phase | startswith("R")`:                 `[{.status.phase "Pending"}]`,
		`def n: .status.list[1].n; n as $n | $n < 1`:      `[{def n: .status.list[1].n; n as $n | $n 2}]`,
		`.status.list[] | select(.n == 9)`:                `[{.status.list[] | select(.n == 9) no value}]`,
		`.spec.a == .spec.b`:                              `[{.spec null}]`,
		`[.status.list[].n] == [2, 1]`:                    `[{[.status.list[].n] [1,2]}]`,
		`false`:                                           `[]`,
	} {
		if got := fmt.Sprint(compile(t, text).Operands(t.Context(), []byte(input))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
