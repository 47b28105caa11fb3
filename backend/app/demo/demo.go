// Package demo runs a real node in a temporary folder, with the examples applied.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"holdfast/backend/app"
	"holdfast/backend/app/demo/lab"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/client"
	"holdfast/backend/core/catalog"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
	"holdfast/examples"
)

// What examples/plan.yaml names.
const (
	Plan       = "shop"
	FirstOwner = "east"
	OtherSite  = "west"
	// Colleague is a second operator, for what takes two people.
	Colleague   = "colleague"
	nodeSite    = "witness"
	examplesLab = "http://127.0.0.1:7471"
)

// Options are the settings of `holdfast demo`.
type Options struct {
	Listen         string
	AllowPlainHTTP bool
	// Docker also applies the example ControlPlane.
	Docker bool
	// ShopCommand, followed by a site's name, runs lab.ServeShop.
	ShopCommand []string
	Logger      *slog.Logger
}

// Demo is a running demo. Its JSON is what `demo -o json` prints.
type Demo struct {
	URL        string `json:"url"`
	Token      string `json:"token"`
	SignInLink string `json:"signInLink"`
	DataDir    string `json:"dataDir"`
	ServiceURL string `json:"serviceURL"`
	LabURL     string `json:"labURL"`
	// Password is the Colleague's.
	Password string `json:"password"`

	node   *app.Node
	lab    *lab.Lab
	client *client.Client
}

// Start returns once the examples are applied and the plan is active.
func Start(ctx context.Context, options Options) (*Demo, error) {
	d := &Demo{}
	if err := d.start(ctx, options); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, options Options) (err error) {
	d.DataDir, err = os.MkdirTemp("", "holdfast-demo-")
	if err != nil {
		return err
	}
	d.lab, err = lab.Start(options.ShopCommand, FirstOwner, OtherSite)
	if err != nil {
		return err
	}
	d.node, err = app.Start(ctx, app.Options{
		DataDir: d.DataDir,
		Listen:  options.Listen,
		Web:     app.WebOptions{AllowPlainHTTP: options.AllowPlainHTTP},
		Node:    "demo",
		Site:    nodeSite,
		Logger:  options.Logger,
	})
	if err != nil {
		return err
	}
	token, err := os.ReadFile(datadir.Dir(d.DataDir).AdminTokenFile())
	if err != nil {
		return err
	}
	d.URL = d.node.URL
	d.SignInLink = d.node.SignInLink
	d.Token = strings.TrimSpace(string(token))
	d.LabURL = d.lab.URL
	d.ServiceURL = d.lab.ServiceURL
	d.client = client.New(d.Token, d.URL)

	d.Password = strings.ToLower(rand.Text()[:16])
	colleague := wire.NewUser{Name: Colleague, Role: "operator", Password: secret.New(d.Password)}
	if _, err := d.client.AddUser(ctx, colleague); err != nil {
		return err
	}

	// The change comes second, so that it finds a host to wait on.
	for _, pattern := range []string{"rack/*.yaml", "rack-change.yaml", "plan.yaml"} {
		if err := d.applyAndWait(ctx, pattern); err != nil {
			return fmt.Errorf("apply examples/%s: %w", pattern, err)
		}
	}
	if options.Docker {
		// No waiting: the image may take minutes, and the console shows how it goes.
		if _, err := d.apply(ctx, "controlplane.yaml"); err != nil {
			return err
		}
	}
	return d.adopt(ctx)
}

func (d *Demo) apply(ctx context.Context, pattern string) (*catalog.Result, error) {
	names, err := fs.Glob(examples.Files, pattern)
	if err != nil {
		return nil, err
	}
	files := make([]manifest.File, len(names))
	for i, name := range names {
		content, err := examples.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files[i] = manifest.File{
			Name:    "examples/" + name,
			Content: bytes.ReplaceAll(content, []byte(examplesLab), []byte(d.LabURL)),
		}
	}
	return d.client.Apply(ctx, files, catalog.Options{})
}

func (d *Demo) applyAndWait(ctx context.Context, pattern string) error {
	result, err := d.apply(ctx, pattern)
	if err != nil {
		return err
	}
	progress, err := d.client.AwaitReconciled(ctx, result.Changes, func([]catalog.Progress) {})
	for _, p := range progress {
		if p.Phase == catalog.Failed {
			err = errors.Join(err, fmt.Errorf("%s: %s", p.Ref, p.Message))
		}
	}
	return err
}

func (d *Demo) adopt(ctx context.Context) error {
	operation, err := d.client.StartPlanOperation(ctx, Plan, engine.Command{Kind: engine.Adopt, Site: FirstOwner}, "")
	if err == nil {
		operation, err = d.client.AwaitPlanOperation(ctx, operation, func(wire.TimelineEntry) {})
	}
	if err == nil && operation.State != wire.PlanOperationDone {
		err = fmt.Errorf("adopt site %s: %s", FirstOwner, operation.Reason)
	}
	return err
}

// Run waits until ctx ends or the node cannot go on, and then closes the demo.
func (d *Demo) Run(ctx context.Context) error {
	return errors.Join(d.node.Wait(ctx), d.Close())
}

// Close leaves nothing behind: no container, no process and no folder.
func (d *Demo) Close() (err error) {
	if d.client != nil {
		err = d.removeControlPlane()
	}
	if d.node != nil {
		err = errors.Join(err, d.node.Close())
	}
	if d.lab != nil {
		err = errors.Join(err, d.lab.Close())
	}
	return errors.Join(err, os.RemoveAll(d.DataDir))
}

// removeControlPlane keeps a container from outliving the folder that holds its volumes.
func (d *Demo) removeControlPlane() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	asked := false
	err := client.Poll(ctx, func() (bool, error) {
		listed, err := d.client.Objects(ctx, client.ObjectQuery{Plural: "controlplanes", AllNamespaces: true})
		if err != nil {
			return false, err
		}
		var left wire.List[struct{ Metadata manifest.Metadata }]
		if err := json.Unmarshal(listed, &left); err != nil {
			return false, err
		}
		if len(left.Items) == 0 || asked {
			return len(left.Items) == 0, nil
		}
		found := left.Items[0].Metadata
		asked = true
		_, err = d.client.DeleteObject(ctx, "controlplanes", found.Namespace, found.Name, "")
		return false, err
	})
	if err != nil {
		return fmt.Errorf("the demo may have left its container behind; see `docker ps -a`: %w", err)
	}
	return nil
}
