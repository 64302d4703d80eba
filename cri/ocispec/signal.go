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
	if config != cri.Signal_SIGNAL_RUNTIME_DEFAULT {
		return parseSignal(shortName(config))
	}
	if number, err := parseSignal(image); err == nil {
		return number, nil
	}
	return syscall.SIGTERM, nil
}

// checkStopSignal only warns of an image whose signal is none: containerd runs that too.
func (b *builder) checkStopSignal() error {
	name := b.Image.Config.StopSignal
	if _, err := parseSignal(name); name != "" && err != nil {
		b.warn("the image's stop signal is left out: %v", err)
	}
	return nil
}

func parseSignal(name string) (syscall.Signal, error) {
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
