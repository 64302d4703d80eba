package vdso

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"unsafe"
)

const (
	// goMagic starts the build information that Go's linker puts first among a program's variables. It is for tools that
	// read the file: the program itself never looks at it. The last byte is the size of a pointer.
	goMagic = "\xff Go buildinf:\x08"
	// spareInBuildInfo is where 16 bytes begin that the build information has in every release of Go.
	spareInBuildInfo = 16
)

type span struct{ start, end int64 }

// mappings are the parts of a process's memory that matter here.
type mappings struct {
	vdso      span
	variables []span // of its executable, and not of its libraries
}

func readMappings(dir string) (m mappings, _ error) {
	exe, err := os.Readlink(dir + "/exe")
	if err != nil {
		return m, err
	}
	maps, err := os.ReadFile(dir + "/maps")
	if err != nil {
		return m, err
	}
	var endOfFile int64
	for line := range strings.Lines(string(maps)) {
		var s span
		var mode string
		_, _ = fmt.Sscanf(line, "%x-%x %s", &s.start, &s.end, &mode) // only [vsyscall] is beyond an int64
		switch {
		case strings.HasSuffix(line, " [vdso]\n"):
			m.vdso = s
		case !strings.HasPrefix(mode, "rw"): // some kernels make variables executable too
		case strings.HasSuffix(line, " "+exe+"\n"):
			m.variables, endOfFile = append(m.variables, s), s.end
		case s.start == endOfFile: // the variables that start as zero are not in the file, and follow it
			m.variables = append(m.variables, s)
		}
	}
	if m.vdso.start == 0 {
		return m, errors.New("the kernel gives it no vDSO; boot without vdso=0")
	}
	return m, nil
}

// search returns the first address among the variables that has this value, or 0. The value must not cross a page.
func (c *Clock) search(value []byte) int64 {
	chunk := make([]byte, 64<<10)
	for _, s := range c.variables {
		for at := s.start; at < s.end; at += int64(len(chunk)) {
			n, _ := c.Mem.ReadAt(chunk[:min(int64(len(chunk)), s.end-at)], at) // a process that has ended has nothing
			if i := bytes.Index(chunk[:n], value); i >= 0 {
				return at + int64(i)
			}
		}
	}
	return 0
}

// symbol is clock_gettime in the vDSO's symbol table.
type symbol struct {
	value   uint64
	address int64  // of that value
	bias    uint64 // a value plus this is an address: some kernels link their vDSO for a place other than 0
}

func (c *Clock) findSymbol() (symbol, error) {
	name := "__vdso_clock_gettime"
	if runtime.GOARCH == "arm64" {
		name = "__kernel_clock_gettime"
	}
	size := c.vdso.end - c.vdso.start
	image, err := elf.NewFile(io.NewSectionReader(c.Mem, c.vdso.start, size))
	if err != nil {
		return symbol{}, fmt.Errorf("read the vDSO: %w", err)
	}
	symbols, err := image.DynamicSymbols()
	if err != nil {
		return symbol{}, fmt.Errorf("read the vDSO: %w", err)
	}
	for i, s := range symbols {
		if s.Name == name && image.Class == elf.ELFCLASS64 {
			// DynamicSymbols leaves out the table's first entry.
			entry := int64(image.SectionByType(elf.SHT_DYNSYM).Offset) + int64(i+1)*elf.Sym64Size
			bias := uint64(c.vdso.start) + image.Progs[0].Off - image.Progs[0].Vaddr
			return symbol{s.Value, c.vdso.start + entry + int64(unsafe.Offsetof(elf.Sym64{}.Value)), bias}, nil
		}
	}
	return symbol{}, fmt.Errorf("the vDSO has no %s", name)
}
