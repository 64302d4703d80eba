package machine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Size is a number of bytes, written as Kubernetes writes it: 512Mi, 10G.
type Size int64

const (
	kibibyte Size = 1 << 10
	mebibyte Size = 1 << 20
)

// ParseSize reads a size such as 256Gi.
func ParseSize(text string) (Size, error) {
	bad := fmt.Errorf("%q is not a size such as 512Mi or 10Gi", text)
	// The parser can take hours over an exponent, and "m" is a thousandth of a byte.
	if len(text) > 32 || strings.ContainsAny(text, "eEmun-") {
		return 0, bad
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || !strings.ContainsAny(text, "0123456789") {
		return 0, bad
	}
	if quantity.CmpInt64(maxSize) > 0 {
		return 0, fmt.Errorf("%s is more than the limit of %v", text, Size(maxSize))
	}
	return Size(quantity.Value()), nil
}

// ParsePositiveSize is ParseSize, but refuses 0, which in a Shape stands for the real machine's figure.
func ParsePositiveSize(text string) (Size, error) {
	size, err := ParseSize(text)
	if err == nil && size == 0 {
		return 0, errors.New("want more than 0")
	}
	return size, err
}

// ParseCount reads a number of CPUs or NUMA nodes. Like ParsePositiveSize, it refuses 0.
func ParseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, errors.New("want a whole number, 1 or more")
	}
	return count, nil
}

func (s Size) String() string { return resource.NewQuantity(int64(s), resource.BinarySI).String() }

func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}
