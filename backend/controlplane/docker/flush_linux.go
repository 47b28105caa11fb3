package docker

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// flush makes all that was written to a folder's file system durable, whoever wrote it.
func flush(folder string) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}
