package api

import "context"

const baggageHeader = "Crib-Baggage"

type baggageKey struct{}

// WithBaggage attaches bytes to ctx. A call made with it hands them on to the handler's context.
func WithBaggage(ctx context.Context, baggage []byte) context.Context {
	return context.WithValue(ctx, baggageKey{}, baggage)
}

// Baggage returns them, or nil.
func Baggage(ctx context.Context) []byte {
	baggage, _ := ctx.Value(baggageKey{}).([]byte)
	return baggage
}
