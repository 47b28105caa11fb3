package rest

import (
	"context"
	"io"
	"mime"
	"mime/multipart"

	"github.com/danielgtaylor/huma/v2"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

type backupPlaneInput struct {
	OnNode
	Body wire.ControlPlaneBackupTerms
}

// restorePlaneInput leaves the body unread, since a backup may not fit in memory.
type restorePlaneInput struct {
	OnNode
	Reason string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`

	contentType string
	body        io.Reader
}

// Resolve implements huma.Resolver.
func (in *restorePlaneInput) Resolve(ctx huma.Context) []error {
	in.contentType, in.body = ctx.Header("Content-Type"), ctx.BodyReader()
	return nil
}

func (in *restorePlaneInput) upload() (file io.Reader, passphrase secret.Value, _ error) {
	const longestPassphrase = 64 << 10
	errForm := fault.New(fault.InvalidArgument, "send a multipart form with the part passphrase, and then the part backup")
	_, parameters, err := mime.ParseMediaType(in.contentType)
	if err != nil {
		return nil, passphrase, errForm
	}
	form := multipart.NewReader(in.body, parameters["boundary"])
	first, err := form.NextPart()
	if err != nil || first.FormName() != "passphrase" {
		return nil, passphrase, errForm
	}
	text, errText := io.ReadAll(io.LimitReader(first, longestPassphrase))
	second, err := form.NextPart()
	if errText != nil || err != nil || second.FormName() != "backup" {
		return nil, passphrase, errForm
	}
	return second, secret.New(string(text)), nil
}

func (s *server) addControlPlaneBackups(a routes) {
	handleStream(a, operation("backup-controlplane", "POST /controlplane/backup",
		"Take an encrypted backup of the Controller's database; ask the node that runs it"),
		func(ctx context.Context, in *backupPlaneInput) (download, func(io.Writer) error, error) {
			whole, err := s.Backups.TakeControlPlane(ctx, in.Node, in.Body.Passphrase)
			return download{"application/octet-stream", "controlplane.backup"}, func(w io.Writer) error {
				defer whole.Close()
				_, err := io.Copy(w, whole)
				return err
			}, err
		})

	restore := operation("restore-controlplane", "POST /controlplane/restore",
		"Put a backup in the place of the Controller's database, as the next generation; ask the node that runs it")
	form := &huma.MediaType{}
	restore.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"multipart/form-data": form}}
	handle(a, restore, func(ctx context.Context, in *restorePlaneInput) (*catalog.Result, error) {
		return s.Backups.RestoreControlPlane(ctx, in.Node, in.Reason, in.upload)
	})
	// Huma reads the whole body of a route that has a schema when it is added.
	form.Schema = &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{
		"passphrase": {Type: huma.TypeString, Description: "It must come first."},
		"backup":     {Type: huma.TypeString, Format: "binary"},
	}}
}
