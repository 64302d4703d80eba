package machine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteWithin(t *testing.T) {
	root := t.TempDir()
	for _, c := range []struct {
		text string
		mode os.FileMode
	}{{"#!/bin/sh\ntrue\n", 0o755}, {"short", 0o644}} {
		if err := writeWithin(root, "a/b/c", []byte(c.text)); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(root + "/a/b/c")
		if info, err := os.Stat(root + "/a/b/c"); err != nil || info.Mode() != c.mode || string(text) != c.text {
			t.Errorf("%q became %q, %v, %v", c.text, text, info, err)
		}
	}
}

func TestWriteWithinFollowsNoLink(t *testing.T) {
	root, users := t.TempDir(), t.TempDir()
	err := errors.Join(os.WriteFile(users+"/old", []byte("mine"), 0o600),
		os.Symlink(users, root+"/folder"), os.Symlink(users+"/old", root+"/file"), os.Symlink(users+"/new", root+"/dangling"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"folder/old", "folder/new/file", "file", "dangling", "../" + filepath.Base(users) + "/old"} {
		if err := writeWithin(root, path, nil); err == nil || !strings.Contains(err.Error(), "not on the node's own disk") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	entries, _ := os.ReadDir(users)
	if text, _ := os.ReadFile(users + "/old"); len(entries) != 1 || string(text) != "mine" {
		t.Errorf("the user's folder now has %v, and its file %q", entries, text)
	}
}
