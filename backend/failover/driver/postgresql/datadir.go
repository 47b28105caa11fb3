package postgresql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The files that Holdfast keeps in its own folder, beside the data directory, where pg_rewind does not reach.
const (
	logFile = "postgresql.log"
	// promotingFile names the postmaster that was asked to promote, until it has.
	promotingFile = "promoting"
	// rewindingFile is there from the start of a rewind to its end, and says what was saved aside.
	rewindingFile = "rewinding"
)

const standbySignal = "standby.signal"

// dataDir is a server's files and programs. A node that is root acts as their owner, and follows no link out of them.
type dataDir struct {
	path, bin, config string
	data, own         *os.Root
	info              fs.FileInfo
	user              *syscall.Credential
}

func (s *server) openDataDir() (*dataDir, error) {
	configured := s.Connection["data_dir"]
	path, err := filepath.EvalSymlinks(configured)
	if err != nil || configured == "" {
		return nil, fmt.Errorf("connection.data_dir names no folder that this node can open: %q", configured)
	}
	data, err := os.OpenRoot(path)
	if err != nil {
		return nil, fmt.Errorf("%w; run the node as root, or as the server's user", err)
	}
	d := &dataDir{path: path, data: data, bin: s.Connection["bin_dir"], config: s.Connection["config_file"]}
	if err := d.identify(); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// identify finds the folder's owner, and the programs of its version.
func (d *dataDir) identify() error {
	version, errVersion := d.data.ReadFile("PG_VERSION")
	info, errInfo := d.data.Stat(".")
	if errVersion != nil || errInfo != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		return fmt.Errorf("%s is not a data directory", d.path)
	}
	d.info = info
	if os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		d.user = credentialOf(owner.Uid, owner.Gid)
	}
	major := filepath.Base(strings.TrimSpace(string(version)))
	for _, usual := range []string{"/usr/lib/postgresql/" + major + "/bin", "/usr/pgsql-" + major + "/bin"} {
		if d.bin == "" && hasPrograms(usual) {
			d.bin = usual
		}
	}
	if !hasPrograms(d.bin) {
		return errors.New("the server's programs are not found; name their folder in connection.bin_dir")
	}
	return nil
}

// credentialOf includes the user's other groups, as Debian lets the server read its TLS key by one.
func credentialOf(uid, gid uint32) *syscall.Credential {
	credential := &syscall.Credential{Uid: uid, Gid: gid}
	if account, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		groups, _ := account.GroupIds() // or else it has none
		for _, group := range groups {
			if id, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(id))
			}
		}
	}
	return credential
}

func hasPrograms(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "pg_controldata"))
	return err == nil && folder != ""
}

func (d *dataDir) close() {
	for _, root := range []*os.Root{d.data, d.own} {
		if root != nil {
			_ = root.Close()
		}
	}
}

func (d *dataDir) ownPath(name string) string { return filepath.Join(d.path+".holdfast", name) }

// readOwn returns nothing for a file that is not there.
func (d *dataDir) readOwn(name string) string {
	file, err := os.OpenInRoot(d.ownPath(""), name)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(file)
	return string(content)
}

// prepare makes Holdfast's own folder, which only actions need.
func (d *dataDir) prepare() error {
	parent, err := os.OpenRoot(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	defer parent.Close()
	name := filepath.Base(d.ownPath(""))
	err = parent.Mkdir(name, 0o700)
	if err == nil && d.user != nil {
		err = parent.Lchown(name, int(d.user.Uid), int(d.user.Gid))
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		d.own, err = parent.OpenRoot(name)
	}
	return err
}

func (d *dataDir) has(name string) bool {
	_, err := d.data.Stat(name)
	return err == nil
}

func (d *dataDir) create(root *os.Root, name string, flag int) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err == nil && d.user != nil {
		if err := file.Chown(int(d.user.Uid), int(d.user.Gid)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, err
}

// write replaces a file whole, and durably.
func (d *dataDir) write(root *os.Root, name, content string) error {
	file, err := d.create(root, name+".new", os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := root.Rename(name+".new", name); err != nil {
		return err
	}
	folder, err := root.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func remove(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// command runs as the server's user, in a session of its own, so that no signal to the node reaches it.
func (d *dataDir) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(d.bin, program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + d.bin + ":/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", "PGDATA=" + d.path}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: d.user}
	cmd.WaitDelay = time.Second
	return cmd
}

// output runs a program to its end. An error has the last lines of its output.
func (d *dataDir) output(ctx context.Context, program string, args ...string) (string, error) {
	said, err := d.command(ctx, program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s failed (%w): %s", program, err, lastLines(string(said)))
	}
	return string(said), err
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}

// control is what pg_controldata says.
type control map[string]string

func (d *dataDir) control(ctx context.Context) (control, error) {
	said, err := d.output(ctx, "pg_controldata")
	found := control{}
	for line := range strings.Lines(said) {
		name, value, _ := strings.Cut(line, ":")
		found[name] = strings.TrimSpace(value)
	}
	return found, err
}

func (c control) state() string { return c["Database cluster state"] }

func (c control) checkpoint() position { return positionOf(c["Latest checkpoint location"]) }
