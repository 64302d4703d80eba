package cri

import (
	"context"
	"errors"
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
	store *images.Store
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

func (s *Images) ImageStatus(_ context.Context, request *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	image, err := s.store.Find(request.GetImage().GetImage())
	if errors.Is(err, cause.NotFound) {
		return &cri.ImageStatusResponse{}, nil // the CRI reports a missing image as an empty reply
	}
	if err != nil {
		return nil, err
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

func (s *Images) ListImages(_ context.Context, request *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return &cri.ListImagesResponse{Images: s.list(request.GetFilter())}, nil
}

func (s *Images) StreamImages(request *cri.StreamImagesRequest, stream cri.ImageService_StreamImagesServer) error {
	return sendInBatches(s.list(request.GetFilter()), func(batch []*cri.Image) error {
		return stream.Send(&cri.StreamImagesResponse{Images: batch})
	})
}

func (s *Images) list(filter *cri.ImageFilter) (list []*cri.Image) {
	if ref := filter.GetImage().GetImage(); ref != "" {
		if image, err := s.store.Find(ref); err == nil {
			list = append(list, describeImage(image))
		}
		return list
	}
	for _, image := range s.store.List() {
		list = append(list, describeImage(image))
	}
	return list
}

func describeImage(image images.Image) *cri.Image {
	described := &cri.Image{
		Id: image.ID, RepoTags: image.Tags, RepoDigests: image.Digests, Size: image.Size, Pinned: image.Pinned,
		Spec: &cri.ImageSpec{Image: image.ID},
	}
	user, _, _ := strings.Cut(image.Config.User, ":")
	if uid, err := strconv.ParseInt(user, 10, 64); err == nil {
		described.Uid = &cri.Int64Value{Value: uid}
	} else {
		described.Username = user
	}
	return described
}

func (s *Images) RemoveImage(_ context.Context, request *cri.RemoveImageRequest) (*cri.RemoveImageResponse, error) {
	return &cri.RemoveImageResponse{}, s.store.Remove(request.GetImage().GetImage())
}

func (s *Images) ImageFsInfo(context.Context, *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	usage := s.store.Usage()
	return &cri.ImageFsInfoResponse{ImageFilesystems: []*cri.FilesystemUsage{{
		Timestamp:  time.Now().UnixNano(),
		FsId:       &cri.FilesystemIdentifier{Mountpoint: usage.Dir},
		UsedBytes:  &cri.UInt64Value{Value: usage.Bytes},
		InodesUsed: &cri.UInt64Value{Value: usage.Inodes},
	}}}, nil
}
