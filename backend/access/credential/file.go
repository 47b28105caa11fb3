package credential

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"holdfast/backend/base/text"
)

// largestSecret bounds a value, from any provider.
const largestSecret = 256 << 10

// readFile reads a file below a folder, which no link can lead out of. A folder is a secret with a key for each file.
func readFile(folder, name string) (keys, error) {
	if folder == "" {
		return nil, errors.New("it has no folder of secrets; start it with --secrets-dir")
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name = path.Clean(strings.TrimPrefix(name, folder+"/"))
	if info, err := root.Stat(name); err != nil || !info.IsDir() {
		content, err := readSmall(root, name)
		return keysIn(content), err
	}
	entries, err := fs.ReadDir(root.FS(), name)
	found := keys{}
	for _, entry := range entries {
		if content, err := readSmall(root, path.Join(name, entry.Name())); err == nil {
			found[entry.Name()] = withoutLineEnd(content)
		} else if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	return found, err
}

func readSmall(root *os.Root, name string) (string, error) {
	switch info, err := root.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no such file below %s", root.Name())
	case err != nil && !errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("it does not lie below %s, the only folder that secrets are read from", root.Name())
	case err == nil && (!info.Mode().IsRegular() || info.Size() > largestSecret):
		return "", fmt.Errorf("it is not a plain file of at most %d KB", largestSecret>>10)
	}
	content, err := root.ReadFile(name)
	if errText := text.Check(content); errText != nil {
		return "", fmt.Errorf("it %w", errText)
	}
	return string(content), err
}
