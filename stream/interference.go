package stream

// Interference is what is to be done to one session on purpose. The zero value does nothing.
type Interference struct {
	// Refuse, if set, is the reason that the upgrade is refused with.
	Refuse string
	// BytesPerSecond slows each direction.
	BytesPerSecond int64
	// CutAfter breaks the connection once that many bytes have passed, in both directions together.
	CutAfter int64
}
