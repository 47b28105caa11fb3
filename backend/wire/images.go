package wire

import (
	"time"

	"holdfast/backend/base/secret"
)

// Image is one name of an image that the engine holds. Its JSON is Edgelet's.
type Image struct {
	ID         string    `json:"id"`
	ShortID    string    `json:"shortId"`
	Repository string    `json:"repository"`
	Tag        string    `json:"tag"`
	Digest     string    `json:"digest"`
	CreatedAt  time.Time `json:"createdAt"`
	Size       int64     `json:"diskUsageBytes"`
}

// JobStatus is how far an operation has come. The words are Edgelet's.
type JobStatus string

// The outcomes.
const (
	JobRunning   JobStatus = "running"
	JobSucceeded JobStatus = "succeeded"
	JobFailed    JobStatus = "failed"
)

// ImageJob is a pull or a load. It is stored, and begins again if the node stops meanwhile. Its JSON is Edgelet's.
type ImageJob struct {
	ID       string    `json:"operationId"`
	Status   JobStatus `json:"status"`
	Progress int       `json:"progress" gorm:"-"`

	Image      string `json:"image,omitempty"`
	RegistryID int    `json:"registryId,omitempty"`
	Platform   string `json:"platform,omitempty"`
	// ResolvedImage is what the engine calls the image that is pulled.
	ResolvedImage string `json:"resolvedImage,omitempty"`

	Path   string        `json:"path,omitempty"`
	Loaded []LoadedImage `json:"loaded,omitempty" gorm:"serializer:json"`

	Error     string     `json:"error,omitempty"`
	StartedAt time.Time  `json:"startedAt"`
	EndedAt   *time.Time `json:"endedAt,omitempty"`
}

// LoadedImage is an image that an archive held.
type LoadedImage struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Registry is a place to pull images from.
type Registry struct {
	ID       int          `json:"id"`
	Type     string       `json:"type"`
	URL      string       `json:"url"`
	Private  bool         `json:"private"`
	Username string       `json:"username,omitzero"`
	Password secret.Value `json:"password,omitzero"`
	Email    string       `json:"email,omitzero"`
	// CA is a PEM file in base64, to trust beside the system's.
	CA string `json:"ca,omitzero"`
	// Insecure allows plain HTTP, and any certificate.
	Insecure bool `json:"insecure"`
}

// ImagePull asks a node to pull an image.
type ImagePull struct {
	Image      string `json:"image"`
	RegistryID int    `json:"registryId"`
	Platform   string `json:"platform"`
}

// PrunedImages is the answer to a prune.
type PrunedImages struct {
	// Deleted holds their ids.
	Deleted []string `json:"deleted"`
}
