package cri

import "slices"

// batchSize keeps a message under gRPC's 16 MiB, even if every item has the
// 256 KiB of annotations that Kubernetes allows.
const batchSize = 50

// sendInBatches is the body of the Stream* calls. An empty list sends no message.
func sendInBatches[T any](items []T, send func([]T) error) error {
	for batch := range slices.Chunk(items, batchSize) {
		if err := send(batch); err != nil {
			return err
		}
	}
	return nil
}
