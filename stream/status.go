package stream

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// outcome is how an exec or attach ended.
type outcome struct {
	exitCode int
	err      error
}

// status is the part of Kubernetes' metav1.Status that clients read.
type status struct {
	Metadata struct{}       `json:"metadata"`
	Status   string         `json:"status"`
	Message  string         `json:"message,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Details  *statusDetails `json:"details,omitempty"`
}

type statusDetails struct {
	Causes []statusCause `json:"causes"`
}

type statusCause struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// encode returns what the error stream holds. Before v4 that is only the message,
// and so nothing at all on success.
func (o outcome) encode(p protocol) []byte {
	s := status{Status: "Success"}
	switch {
	case o.err != nil:
		s = status{Status: "Failure", Reason: "InternalError", Message: "Internal error occurred: " + o.err.Error()}
	case o.exitCode != 0:
		s = status{
			Status:  "Failure",
			Reason:  "NonZeroExitCode",
			Message: fmt.Sprintf("command terminated with non-zero exit code %d", o.exitCode),
			Details: &statusDetails{Causes: []statusCause{{Reason: "ExitCode", Message: strconv.Itoa(o.exitCode)}}},
		}
	}
	if !p.statusJSON {
		return []byte(s.Message)
	}
	encoded, _ := json.Marshal(s) // strings always encode
	return encoded
}
