package images

import (
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	untyped       = "application/octet-stream" // what early Docker Hub called a config
	attestationOS = "unknown"                  // the platform by which BuildKit marks an attestation
)

// An attachmentError refuses a manifest that is no container image, such as a signature, an attestation
// or a Helm chart. Those lie beside images in an index or a layout, where they are passed over.
type attachmentError struct{ error }

func (e attachmentError) Unwrap() error { return e.error }

func isAttachment(err error) bool {
	_, ok := errors.AsType[attachmentError](err)
	return ok
}

func isImageConfig(t types.MediaType) bool {
	return t == types.OCIConfigJSON || t == types.DockerConfigJSON || t == untyped
}

// isLayer reports whether a blob may be a tar. Tools have had many names for one,
// such as ...layer.v1.tar+zstd, ...rootfs.diff.tar.gzip and application/x-gzip.
func isLayer(blob v1.Descriptor) bool {
	words := strings.FieldsFunc(string(blob.MediaType), func(r rune) bool { return strings.ContainsRune("/.+-", r) })
	return blob.MediaType == "" || blob.MediaType == untyped ||
		slices.ContainsFunc(words, func(word string) bool { return word == "tar" || word == "gzip" || word == "zstd" })
}
