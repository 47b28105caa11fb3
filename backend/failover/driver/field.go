package driver

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/trust"
)

// Field is one setting.
type Field struct {
	Name string `json:"name"`
	// Help completes the sentence "give …".
	Help     string   `json:"help"`
	Required bool     `json:"required,omitempty"`
	Default  string   `json:"default,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Shape    string   `json:"shape,omitempty"`
	// Check says what is wrong with one value, without repeating it. It may be nil.
	Check func(value string) error `json:"-"`
}

// The shapes of a field that holds more than one value.
const (
	// List is values with commas between. In params it may also be a list.
	List = "list"
	// BySite maps each of the plan's sites to a value. Only params have it.
	BySite = "by-site"
)

// Problem says what is wrong with the field's text, or returns nil.
func (f Field) Problem(text string) error {
	values := []string{text}
	if f.Shape == List {
		values = Split(text)
	}
	if text == "" || len(values) == 0 {
		if f.Required {
			return fmt.Errorf("is missing; give %s", f.wanted())
		}
		return nil
	}
	for _, value := range values {
		if len(f.Choices) > 0 && !slices.Contains(f.Choices, value) {
			return fmt.Errorf("must be one of %s", strings.Join(f.Choices, ", "))
		}
		if f.Check == nil {
			continue
		}
		if err := f.Check(value); err != nil {
			return err
		}
	}
	return nil
}

// wanted allows for a manifest that gives no help.
func (f Field) wanted() string { return cmp.Or(f.Help, "a value") }

// Split returns the values of a List.
func Split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func withDefaults(values map[string]string, fields []Field) map[string]string {
	filled := map[string]string{}
	maps.Copy(filled, values)
	for _, field := range fields {
		if field.Default != "" {
			filled[field.Name] = cmp.Or(filled[field.Name], field.Default)
		}
	}
	return filled
}

// Flag is the Choices of a field that is on or off.
var Flag = []string{"true", "false"}

// The fields that several types have.
var (
	Username = Field{
		Name: "username", Help: "the user's name", Required: true, Check: Matches(`[^\x00-\x1f]+`, "must be one line"),
	}
	// Node ties a controller to a host. No other node calls it.
	Node = Field{
		Name: "node", Help: "the name of the node that runs on that host",
		Check: Matches(`[\w.-]+`, "must be a node's name"),
	}
	CA = Field{
		Name: "ca", Help: "the CA of its certificate in PEM, if the system does not trust that", Check: checkCA,
	}
	Insecure = Field{
		Name: "insecure_skip_verify", Help: "true to accept any certificate", Default: "false", Choices: Flag,
	}
)

func checkCA(text string) error {
	_, err := trust.TLS(text)
	return err
}

// SocketNeedsNode returns a check that a connection names its node if a field holds a socket,
// since each host has its own.
func SocketNeedsNode(field string) func(map[string]string) error {
	return func(connection map[string]string) error {
		isSocket := strings.HasPrefix(connection[field], "unix://") || strings.HasPrefix(connection[field], "/")
		if isSocket && connection[Node.Name] == "" {
			return fmt.Errorf("its %s is a socket, so it needs node: %s", field, Node.Help)
		}
		return nil
	}
}

// Needed returns the field as a required one.
func (f Field) Needed() Field {
	f.Required = true
	return f
}

// Matches returns a check that the whole value matches a pattern.
func Matches(pattern, otherwise string) func(string) error {
	whole := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(value string) error {
		if !whole.MatchString(value) {
			return errors.New(otherwise)
		}
		return nil
	}
}

// Between returns a check for a whole number.
func Between(least, most int) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return nil
	}
}

// IsPort checks a port's number.
var IsPort = Between(1, 65535)

var isHostName = Matches(`[\w.-]+`,
	"must be a name or an address, with or without a port, such as 192.0.2.7 or [2001:db8::7]:623")

// IsAddress checks a host, whose port may be left out.
func IsAddress(value string) error {
	host, port, _ := net.SplitHostPort(WithPort(value, "1"))
	if _, err := netip.ParseAddr(host); err != nil {
		if err := isHostName(host); err != nil {
			return err
		}
	}
	if IsPort(port) != nil {
		return errors.New("has a port that is not from 1 to 65535")
	}
	return nil
}

// WithPort gives an address a port, unless it has one.
func WithPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), port)
}

// IsPath checks an absolute path.
func IsPath(value string) error {
	if !path.IsAbs(value) || strings.ContainsAny(value, "\x00\n") {
		return errors.New("must be a path that starts with /")
	}
	return nil
}

// TLS returns what the fields CA and Insecure and the method MTLS ask for.
func (s Settings) TLS() (*tls.Config, error) {
	config, err := trust.TLS(s.Connection[CA.Name])
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = s.Connection[Insecure.Name] == "true"
	if s.AuthMethod == MTLS.Name {
		pair, err := tls.X509KeyPair([]byte(s.Secrets["cert"].Reveal()), []byte(s.Secrets["key"].Reveal()))
		if err != nil {
			return nil, errors.New("mtls takes a secret whose cert and key are a pair in PEM")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
