package cli

import (
	"strings"

	"crib/internal/lazy"
)

// advisedCommand matches a command that acts on a sandbox, in quotes or alone on its line, as advice gives it.
// The groups are what comes before the flags, and the rest.
var advisedCommand = lazy.Regexp(
	`(?m)((?:"|^ *)crib (?:up|down|restart|reset|status|doctor|logs|shell|env|image|kubelet|kube|node|fault)` +
		`(?: [a-z][a-z-]*)*)((?: -[^"\n]*)?(?:"|$))`)

// nameSandbox adds --name to the commands in a message that would otherwise act on another sandbox.
// Most messages come from code that knows neither the sandbox's name nor the user's $CRIB_NAME.
func nameSandbox(message, name string) string {
	if name == "" || name == defaultName() {
		return message
	}
	return advisedCommand().ReplaceAllStringFunc(message, func(command string) string {
		if strings.Contains(command, " --name") {
			return command
		}
		parts := advisedCommand().FindStringSubmatch(command)
		return parts[1] + " --name " + name + parts[2]
	})
}
