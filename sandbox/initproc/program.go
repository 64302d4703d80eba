package initproc

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"strconv"
	"syscall"
)

// findProgram stands in for exec.LookPath. Importing os/exec would delay this package's initialisation.
func findProgram(name string, env []string) (string, error) {
	if bytes.ContainsRune([]byte(name), '/') {
		if err := syscall.Access(name, fOK); errors.Is(err, syscall.ENOENT) {
			return "", stepError("execute "+strconv.Quote(name), err)
		}
		return name, nil
	}
	var search []byte
	for _, variable := range env {
		if value, ok := bytes.CutPrefix([]byte(variable), []byte("PATH=")); ok {
			search = value
		}
	}
	for dir := range bytes.SplitSeq(search, []byte(":")) {
		path := cmp.Or(string(dir), ".") + "/" + name
		info, err := os.Stat(path)
		if err == nil && !info.IsDir() && syscall.Faccessat(atFDCWD, path, xOK, atEaccess) == nil {
			return path, nil
		}
	}
	return "", errors.New(strconv.Quote(name) + ": executable file not found in PATH (" + string(search) + ")")
}

// explainExec adds a hint to those errors of execve(2) whose text misleads.
func explainExec(path string, err error) error {
	hint := ""
	switch {
	case errors.Is(err, syscall.ENOENT):
		hint = " (the file exists, so its #! interpreter or its dynamic loader does not)"
	case errors.Is(err, syscall.ENOEXEC):
		hint = " (it is for another processor, or a script without a #! line)"
	}
	return errors.New("execute " + strconv.Quote(path) + ": " + err.Error() + hint)
}
