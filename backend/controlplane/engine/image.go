package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
)

// IsImageName reports whether an engine would take name as the name of an image.
func IsImageName(name string) bool {
	_, err := reference.ParseAnyReference(name)
	return err == nil
}

// HasImage reports whether the engine holds the image.
func (e *Engine) HasImage(ctx context.Context, name string) (bool, error) {
	err := e.call(ctx, "looking for the image "+name, func(ctx context.Context, api *client.Client) error {
		_, err := api.ImageInspect(ctx, name)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Pull fetches an image from the registry in its name, and returns once the engine holds it.
func (e *Engine) Pull(ctx context.Context, name string) error {
	api, err := e.connect(ctx)
	if err != nil {
		return err
	}
	progress, err := api.ImagePull(ctx, name, image.PullOptions{})
	if err == nil {
		err = finish(progress)
	}
	return e.explain(ctx, "pulling "+name, err)
}

// finish reads a progress stream to its end. The engine answers 200 before it has done the work,
// and reports a failure as one more message.
func finish(progress io.ReadCloser) error {
	defer progress.Close()
	messages := json.NewDecoder(progress)
	for {
		var message struct {
			ErrorDetail *struct{ Message string }
		}
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the engine broke off: %w", err)
		case message.ErrorDetail != nil:
			return errors.New(message.ErrorDetail.Message)
		}
	}
}
