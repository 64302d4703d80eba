package jq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"crib/internal/cause"
)

func compile(t *testing.T, text string) Filter {
	t.Helper()
	filter, err := Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return filter
}

func TestRun(t *testing.T) {
	t.Setenv("SECRET", "1")
	var session Session
	defer session.Close()
	const input = `{"at": 1790000000123456789, "list": [1, null], "text": "a\nb"}`
	for _, c := range []struct {
		filter, want string
		holds        bool
	}{
		{".at + 1", "[1790000000123456790]", true},
		{".text, 0", `["a\nb" 0]`, true},
		{".list[]", "[1 null]", false},
		{".at < 0", "[false]", false},
		{"empty", "[]", false},
		{"1, halt, 2", "[1]", true},
		{"env, $ENV", "[{} {}]", true},
		{".list # a comment\r\n\t| length\n", "[2]", true},
	} {
		filter := compile(t, c.filter)
		values, err := filter.Run(t.Context(), []byte(input))
		if got := fmt.Sprintf("%s", values); got != c.want || err != nil || strings.Contains(filter.String(), "\n") {
			t.Errorf("%q: got %s, %v; want %s", filter, got, err, c.want)
		}
		if holds, err := session.Holds(t.Context(), filter, Input{[]json.RawMessage{[]byte(input)}, ".[0]"}); holds != c.holds || err != nil {
			t.Errorf("%q: holds is %v, %v", filter, holds, err)
		}
	}
	_, err := compile(t, `error("a\u001b[2J")`).Run(t.Context(), []byte(input))
	if !errors.Is(err, cause.Invalid) || err.Error() != "the filter failed: error: a\\u001b[2J" {
		t.Errorf("got %q", err)
	}
}

func TestCompileRefusals(t *testing.T) {
	for text, want := range map[string]string{
		" ":                            "is empty",
		".a = ":                        "ends too early",
		".a | | .b":                    `unexpected token "|" after ".a | "`,
		".a == 'x'":                    "double quotes",
		".a == “x”":                    "double quotes",
		".a\u00a0== 1":                 "plain space",
		"lngth":                        "function not defined: lngth/0",
		"$x":                           "variable not defined: $x",
		"input":                        "not allowed",
		`import "a" as $a; .`:          "cannot load module",
		strings.Repeat("[", maxText+1): "longer than 16 KiB",
	} {
		if _, err := Compile(text); !errors.Is(err, cause.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestBounds(t *testing.T) {
	const shared = "reduce range(100) as $_ (0; [., .])" // 2^100 leaves in 100 arrays
	for text, want := range map[string]string{
		`"x" * 1e9`:                            "512 MiB",
		`reduce range(99) as $_ ("x"; . + .)`:  "more than",
		"[range(1e9)]":                         "more than",
		"def f: f; f":                          "more than",
		"(" + shared + ") == (" + shared + ")": "ran for more than 2 s",
		`repeat("x" * 1e6)`:                    "gave more than 16 MiB",
	} {
		_, err := compile(t, text).Run(t.Context(), []byte("null"))
		if !errors.Is(err, cause.Exhausted) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := compile(t, "until(false; .)").Run(ctx, []byte("null")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past the deadline: got %v", err)
	}
}

func TestNowIsTheCallers(t *testing.T) {
	for text, want := range map[string]string{"now - .": "1.5", "[(now)]": "[2.5]", "{} | .now": "null"} {
		filter, _ := Compile(text)
		filter, readsClock := filter.At(time.UnixMilli(2500))
		got, err := filter.Run(t.Context(), []byte("1"))
		if err != nil || string(got[0]) != want || readsClock != (want != "null") {
			t.Errorf("%s: got %s, %t, %v", text, got, readsClock, err)
		}
	}
}
