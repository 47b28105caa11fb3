package deployment

import "holdfast/backend/core/store"

// PinFormat is the first cluster format in which every node knows pins.
const PinFormat = 2

// NoImage is the pin of a generation that was approved while its node could not tell what its image's name stood for.
const NoImage = "none"

// Pin is what a generation fixes beyond its manifest. Its ID is the revision's. Most generations have none.
type Pin struct {
	store.Row
	// Image is the id of the one image that may run, or its name with a digest, or NoImage.
	Image string
	// Backup is the digest of an archive on the node, which takes the place of the Controller's database.
	Backup string
}

// TableName implements store.Model.
func (Pin) TableName() string { return "control_plane_pins" }

// PinOf returns a generation's pin, which is blank if it has none.
func PinOf(r store.Reader, d *Deployment, generation int64) (Pin, error) {
	if store.FormatOf(r) < PinFormat {
		return Pin{}, nil
	}
	pin, err := store.Get[Pin](r, revisionRow(d.UUID, generation).ID)
	if pin == nil {
		return Pin{}, err
	}
	return *pin, nil
}

// AddPin stores the pin of a deployment's present generation, unless it is blank.
func AddPin(tx *store.Tx, d *Deployment, pin Pin) {
	if pin.Image != "" || pin.Backup != "" {
		pin.Row = revisionRow(d.UUID, d.Generation)
		tx.Put(&pin)
	}
}

func removeRevision(tx *store.Tx, uuid string, generation int64) {
	tx.Delete(&Revision{Row: revisionRow(uuid, generation)})
	if store.FormatOf(tx) >= PinFormat {
		tx.Delete(&Pin{Row: revisionRow(uuid, generation)})
	}
}
