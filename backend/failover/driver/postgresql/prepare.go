package postgresql

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"holdfast/backend/base/secret"
	"holdfast/backend/failover/driver"
)

// This file makes a server that a Survey has found fit for a controller. Each step is safe to repeat.

// OwnRole is the superuser that Holdfast makes for itself, unless it is given one.
const OwnRole = "holdfast"

const ownRoleComment = "Made by holdfast postgresql protect"

// MakeRole creates OwnRole on a primary, or gives it a new password. The server never sees the password itself.
func (found *Survey) MakeRole(ctx context.Context, login Login, password secret.Value) error {
	verifier, err := scramVerifier(password.Reveal(), []byte(rand.Text()))
	if err != nil {
		return err
	}
	_, err = askAs(ctx, found.Connection, login,
		"do $$ begin create role "+OwnRole+"; comment on role "+OwnRole+" is '"+ownRoleComment+"'; "+
			"exception when duplicate_object then null; end $$",
		"alter role "+OwnRole+" superuser login replication password "+literal(verifier))
	return err
}

// scramVerifier returns a password as PostgreSQL stores it.
func scramVerifier(password string, salt []byte) (string, error) {
	const iterations = 4096
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	keyFor := func(side string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(side + " Key"))
		return mac.Sum(nil)
	}
	stored, text := sha256.Sum256(keyFor("Client")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, text(salt), text(stored[:]), text(keyFor("Server"))), err
}

const (
	rulesBegin = "# Holdfast keeps the rules from here to the next comment.\n"
	rulesEnd   = "# End of Holdfast's rules.\n"
)

// withRules puts some rules at the top of a pg_hba.conf, in the place of those that Holdfast put there before.
func withRules(file string, rules []string) string {
	if before, ours, has := strings.Cut(file, rulesBegin); has {
		if _, after, ends := strings.Cut(ours, rulesEnd); ends {
			file = before + after
		}
	}
	return rulesBegin + strings.Join(rules, "\n") + "\n" + rulesEnd + file
}

// Admit lets a user in through the socket, and from the servers' addresses. It returns once that user can log in.
func (found *Survey) Admit(ctx context.Context, login, admitted Login, from []netip.Addr) error {
	stored, err := askAs(ctx, found.Connection, login,
		"select rolpassword like 'md5%' as md5 from pg_authid where rolname = "+literal(admitted.User))
	if err != nil {
		return err
	}
	method, name := "scram-sha-256", `"`+strings.ReplaceAll(admitted.User, `"`, `""`)+`"`
	if stored["md5"] == "t" {
		method = "md5"
	}
	rules := []string{"local all,replication " + name + " " + method}
	for _, address := range from {
		rules = append(rules, fmt.Sprintf("host  all,replication %s %s/%d %s", name, address, address.BitLen(), method))
	}
	err = serverAt(found.Connection, login).withDataDir(ctx, func(dir *dataDir) error {
		file, err := dir.readAsUser(ctx, found.RulesFile)
		if err != nil {
			return err
		}
		return dir.replaceAsUser(ctx, found.RulesFile, withRules(file, rules))
	})
	if err != nil {
		return err
	}
	if err := found.Set(ctx, login, nil); err != nil {
		return err
	}
	// A new role takes a moment to reach a standby.
	brief, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	_ = driver.Await(brief, "", func() bool { // err says why not
		_, err = askAs(ctx, found.Connection, admitted, "select 1")
		return err == nil
	})
	return err
}

// Set changes some settings as ALTER SYSTEM does, and has the server read its files again.
func (found *Survey) Set(ctx context.Context, login Login, settings map[string]string) error {
	var statements []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		statements = append(statements, "alter system set "+name+" = "+literal(settings[name]))
	}
	_, err := askAs(ctx, found.Connection, login, append(statements, "select pg_reload_conf()")...)
	return err
}

// Vacate leaves an empty data directory that awaits a rebuild. It stops a server there, and sets its data aside.
func (found *Survey) Vacate(ctx context.Context) error {
	folder := found.Connection["data_dir"]
	if err := makeFolderFor(found.Account, folder); err != nil {
		return err
	}
	return serverAt(found.Connection, Login{}).withDataDir(ctx, func(dir *dataDir) error {
		if dir.memory.rebuild.Load().running() != "" {
			return nil
		}
		if err := dir.prepare(); err != nil {
			return err
		}
		if err := errors.Join(dir.markEmpty(ctx, awaitsBackup), remove(dir.own, keptPrefix+autoConf)); err != nil {
			return err
		}
		return dir.setAside(ctx, replacedPrefix+time.Now().UTC().Format(asideTime))
	})
}

// makeFolderFor leaves a folder that is there and belongs to somebody other than root.
func makeFolderFor(name, folder string) error {
	account, err := user.Lookup(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	info, err := os.Lstat(folder)
	if err != nil || !info.IsDir() || info.Sys().(*syscall.Stat_t).Uid != 0 {
		return err
	}
	uid, errUID := strconv.Atoi(account.Uid)
	gid, errGID := strconv.Atoi(account.Gid)
	return errors.Join(errUID, errGID, os.Lchown(folder, uid, gid))
}
