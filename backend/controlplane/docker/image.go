package docker

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
)

// Image is an image that the engine holds.
type Image struct {
	ID      string
	Tags    []string
	Digests []string
	Created time.Time
	Size    int64
}

// Images lists the engine's images, newest first.
func (e *Engine) Images(ctx context.Context) (images []Image, err error) {
	err = e.call(ctx, "listing images", func(ctx context.Context, api *client.Client) error {
		listed, err := api.ImageList(ctx, image.ListOptions{})
		for _, one := range listed {
			images = append(images, Image{one.ID, one.RepoTags, one.RepoDigests, time.Unix(one.Created, 0).UTC(), one.Size})
		}
		return err
	})
	return images, err
}

// PullOptions modify a pull. All may be left out.
type PullOptions struct {
	Username, Password string
	// Platform is such as "linux/arm64".
	Platform string
	// Progress hears how much of the pull is done, from 0 to 100.
	Progress func(percent int)
}

// Pull fetches an image from the registry in its name, and returns once the engine holds it.
func (e *Engine) Pull(ctx context.Context, name string, options PullOptions) error {
	return e.stream(ctx, "pulling "+name, func(api *client.Client) error {
		login, err := registry.EncodeAuthConfig(registry.AuthConfig{Username: options.Username, Password: options.Password})
		if err != nil {
			return err
		}
		answer, err := api.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login, Platform: options.Platform})
		if err != nil {
			return err
		}
		done := layers{}
		return readMessages(answer, func(m message) {
			done.note(m)
			if options.Progress != nil {
				options.Progress(done.percent())
			}
		})
	})
}

// Load reads an archive as `docker save` writes it, compressed or not. It returns the names, or else the ids, of
// its images.
func (e *Engine) Load(ctx context.Context, archive io.Reader) (loaded []string, err error) {
	err = e.stream(ctx, "loading the archive", func(api *client.Client) error {
		answer, err := api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
		if err != nil {
			return err
		}
		err = readMessages(answer.Body, func(m message) {
			what, name, _ := strings.Cut(strings.TrimSpace(m.Stream), ": ")
			if strings.HasPrefix(what, "Loaded image") {
				loaded = append(loaded, name)
			}
		})
		if err == nil && len(loaded) == 0 {
			err = errors.New("it holds no image")
		}
		return err
	})
	return loaded, err
}
