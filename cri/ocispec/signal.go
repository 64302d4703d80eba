package ocispec

import (
	"strings"
	"syscall"

	"github.com/moby/sys/signal"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

// StopSignal returns the config's signal, else the image's, else SIGTERM.
func StopSignal(config cri.Signal, image string) (syscall.Signal, error) {
	name := image
	if config != cri.Signal_SIGNAL_RUNTIME_DEFAULT {
		name = shortName(config)
	} else if name == "" {
		return syscall.SIGTERM, nil
	}
	number, err := signal.ParseSignal(name)
	if err != nil || number < 1 || number > signal.SignalMap["RTMAX"] {
		return 0, cause.Invalid.Errorf("the stop signal %q is not a signal", name)
	}
	return number, nil
}

// SignalName returns the CRI's enum value for a signal. Of aliases, such as SIGABRT and SIGIOT, it takes the first.
func SignalName(number syscall.Signal) cri.Signal {
	for name := cri.Signal_SIGNAL_SIGABRT; name <= cri.Signal_SIGNAL_SIGRTMAX; name++ {
		if signal.SignalMap[shortName(name)] == number {
			return name
		}
	}
	return cri.Signal_SIGNAL_RUNTIME_DEFAULT
}

var enumToShort = strings.NewReplacer("SIGNAL_SIG", "", "PLUS", "+", "MINUS", "-")

// shortName turns SIGNAL_SIGRTMINPLUS3 into RTMIN+3.
func shortName(name cri.Signal) string { return enumToShort.Replace(name.String()) }
