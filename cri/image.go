package cri

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/images"
	"crib/internal/cause"
)

// Images is the ImageService.
type Images struct {
	cri.UnimplementedImageServiceServer
	store   *images.Store
	runtime *Runtime
}

// Store returns the image store, for what the CRI has no call for: loading an archive, and pulling with progress.
func (s *Images) Store() *images.Store { return s.store }

func (s *Images) PullImage(ctx context.Context, request *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	if err := checkHandler(request.GetImage().GetRuntimeHandler()); err != nil {
		return nil, err
	}
	auth := request.GetAuth()
	image, err := s.store.Pull(ctx, request.GetImage().GetImage(), images.Credentials{
		Username: auth.GetUsername(), Password: auth.GetPassword(), Auth: auth.GetAuth(),
		ServerAddress: auth.GetServerAddress(),
		IdentityToken: auth.GetIdentityToken(), RegistryToken: auth.GetRegistryToken(),
	}, nil)
	return &cri.PullImageResponse{ImageRef: image.ID}, err
}

func (s *Images) ImageStatus(ctx context.Context, request *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	image, err := s.store.Find(request.GetImage().GetImage())
	if errors.Is(err, cause.NotFound) {
		return &cri.ImageStatusResponse{}, nil // the CRI reports a missing image as an empty reply
	}
	if err != nil {
		return nil, err
	}
	if image.Hidden && !viewOf(ctx).isWhole() { // the client that removed it has a use for it again
		if err := s.store.SetHidden(image.ID, false); err != nil {
			slog.Warn("an image will be hidden again after a restart", "error", err)
		}
	}
	var info imageInfo
	info.ImageSpec.Config, info.Layers = image.Config, image.Layers
	return &cri.ImageStatusResponse{Image: describeImage(image), Info: verbose(request, info)}, nil
}

// imageInfo is the verbose part of a status.
type imageInfo struct {
	ImageSpec struct {
		Config v1.Config `json:"config"`
	} `json:"imageSpec"`
	Layers []string `json:"layers"`
}

func (s *Images) ListImages(ctx context.Context, request *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return &cri.ListImagesResponse{Images: s.list(ctx, request.GetFilter())}, nil
}

func (s *Images) StreamImages(request *cri.StreamImagesRequest, stream cri.ImageService_StreamImagesServer) error {
	return sendInBatches(s.list(stream.Context(), request.GetFilter()), func(batch []*cri.Image) error {
		return stream.Send(&cri.StreamImagesResponse{Images: batch})
	})
}

func (s *Images) list(ctx context.Context, filter *cri.ImageFilter) (list []*cri.Image) {
	var found []images.Image
	if ref := filter.GetImage().GetImage(); ref == "" {
		found = s.store.List()
	} else if image, err := s.store.Find(ref); err == nil {
		found = append(found, image)
	}
	for _, image := range found {
		if !image.Hidden || viewOf(ctx).isWhole() {
			list = append(list, describeImage(image))
		}
	}
	return list
}

func describeImage(image images.Image) *cri.Image {
	described := &cri.Image{
		Id: image.ID, RepoTags: image.Tags, RepoDigests: image.Digests, Size: image.Size, Pinned: image.Pinned,
	}
	user, _, _ := strings.Cut(image.Config.User, ":")
	if uid, err := strconv.ParseInt(user, 10, 64); err == nil {
		described.Uid = &cri.Int64Value{Value: uid}
	} else {
		described.Username = user
	}
	return described
}

// RemoveImage deletes an image. For a client with a View it only hides one that may exist nowhere else, or
// that a container out of view uses. That client no longer lists or counts it, until it asks for its status.
func (s *Images) RemoveImage(ctx context.Context, request *cri.RemoveImageRequest) (*cri.RemoveImageResponse, error) {
	ref, view := request.GetImage().GetImage(), viewOf(ctx)
	if view.isWhole() {
		return &cri.RemoveImageResponse{}, s.store.Remove(ref)
	}
	image, err := s.store.Find(ref)
	switch {
	case err != nil:
		err = ignoreNotFound(err)
	case s.runtime.usedOutside(view, image.ID):
		err = s.store.SetHidden(image.ID, true)
	default:
		err = s.store.Collect(image.ID)
	}
	return &cri.RemoveImageResponse{}, err
}

func (s *Images) ImageFsInfo(ctx context.Context, _ *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	usage := s.store.Usage()
	if !viewOf(ctx).isWhole() {
		usage = s.store.ShownUsage()
	}
	return &cri.ImageFsInfoResponse{ImageFilesystems: []*cri.FilesystemUsage{{
		Timestamp:  time.Now().UnixNano(),
		FsId:       &cri.FilesystemIdentifier{Mountpoint: usage.Dir},
		UsedBytes:  &cri.UInt64Value{Value: usage.Bytes},
		InodesUsed: &cri.UInt64Value{Value: usage.Inodes},
	}}}, nil
}
