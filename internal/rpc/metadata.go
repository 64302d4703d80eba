package rpc

import "context"

const metadataHeader = "Crib-Baggage"

type metadataKey struct{}

// WithMetadata attaches bytes to ctx. As with gRPC's metadata, a call made with
// that context passes them on to the handler's.
func WithMetadata(ctx context.Context, metadata []byte) context.Context {
	return context.WithValue(ctx, metadataKey{}, metadata)
}

// Metadata returns what WithMetadata attached, or nil.
func Metadata(ctx context.Context) []byte {
	metadata, _ := ctx.Value(metadataKey{}).([]byte)
	return metadata
}
