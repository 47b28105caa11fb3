package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"holdfast/backend/base/secret"
	"holdfast/backend/wire"
)

const journalFormat = 1

// journal is what outlives the agent.
type journal struct {
	Format int `json:"format"`
	// Applied is the hash of the file that was last confirmed.
	Applied string `json:"applied,omitempty"`
	// Trial is set from before /etc/netplan is touched until it is known to be good again.
	Trial *trial `json:"trial,omitempty"`
	// Revert is the last order that failed. It is never tried twice.
	Revert *wire.AgentRevert `json:"revert,omitempty"`
}

type trial struct {
	Order  string `json:"order"`
	Before folder `json:"before"`
	After  folder `json:"after"`
	// Addresses are those of Before that the host had, and so must have again.
	Addresses []string `json:"addresses"`
}

func (a *Agent) journalFile() string { return filepath.Join(a.StateDir, "journal.json") }

func (a *Agent) readJournal() (*journal, error) {
	j := &journal{Format: journalFormat}
	content, err := os.ReadFile(a.journalFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return j, nil
	case err == nil && (json.Unmarshal(content, j) != nil || j.Format > journalFormat):
		err = fmt.Errorf("%s is damaged, or a newer agent's; check the host's network, then remove that file",
			a.journalFile())
	}
	return j, err
}

func (a *Agent) save(j *journal) error {
	content, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return secret.WriteFile(a.journalFile(), content)
}
