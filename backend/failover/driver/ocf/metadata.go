package ocf

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// metadata is what an agent says of itself.
type metadata struct {
	Summary    string      `xml:"shortdesc"`
	Parameters []parameter `xml:"parameters>parameter"`
	Actions    []action    `xml:"actions>action"`
	// asksPacemaker says that its source reads the state of Pacemaker's cluster.
	asksPacemaker bool
}

type action struct {
	Name string `xml:"name,attr"`
}

type parameter struct {
	Name     string `xml:"name,attr"`
	Required string `xml:"required,attr"`
	Content  struct {
		Type    string `xml:"type,attr"`
		Default string `xml:"default,attr"`
		Options []struct {
			Value string `xml:"value,attr"`
		} `xml:"option"`
	} `xml:"content"`
}

// usesPacemaker leaves out crm_master: a promotion score is advice to Pacemaker, and nothing is lost without it.
var usesPacemaker = regexp.MustCompile(`CRM_meta_notify_\w+_uname|crm_mon|crm_node|crm_attribute|crm_resource`)

func (a agent) metadata(ctx context.Context) (metadata, error) {
	bare := a
	bare.parameters = nil // some agents would print them as their defaults
	result, err := bare.run(ctx, "meta-data")
	if err != nil {
		return metadata{}, err
	}
	about, ok := metadataIn(result.stdout)
	if !ok && result.code != success {
		return about, result
	}
	if !ok {
		return about, fmt.Errorf("%s is not a resource agent with the actions start, stop and monitor", a.path())
	}
	source, err := os.ReadFile(a.path())
	about.asksPacemaker = usesPacemaker.Match(source)
	return about, err
}

func metadataIn(text string) (about metadata, ok bool) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // names are ASCII
	err := decoder.Decode(&about)
	about.Summary = strings.TrimSpace(about.Summary)
	return about, err == nil && about.can("start") && about.can("stop") && about.can("monitor")
}

func (m metadata) can(name string) bool { return slices.Contains(m.Actions, action{name}) }

// check refuses parameters that the agent would ignore or misread, and wants those that it needs.
func (m metadata) check(agent string, values map[string]string) (problems error) {
	var names []string
	for _, p := range m.Parameters {
		names = append(names, p.Name)
		if err := p.check(values[p.Name]); err != nil {
			problems = errors.Join(problems, fmt.Errorf("the parameter %s of %s %w", p.Name, agent, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%s has no parameter %s; it has %s", agent, name, strings.Join(names, ", "))
		}
	}
	return problems
}

// flags are the words that the agents' library reads as true, and their opposites.
var flags = []string{"true", "false", "yes", "no", "on", "off", "1", "0"}

func (p parameter) check(value string) error {
	fallback := p.Content.Default
	isMistyped := fallback != "" && p.checkType(fallback) != nil // some agents call a path an integer
	switch {
	case value == "" && p.Required == "1" && fallback == "":
		return errors.New("is missing")
	case value == "", isMistyped:
		return nil
	}
	return p.checkType(value)
}

func (p parameter) checkType(value string) error {
	var options []string
	for _, option := range p.Content.Options {
		options = append(options, option.Value)
	}
	_, errNumber := strconv.Atoi(value)
	switch {
	case p.Content.Type == "integer" && errNumber != nil:
		return errors.New("must be a whole number")
	case p.Content.Type == "boolean" && !slices.Contains(flags, strings.ToLower(value)):
		return errors.New("must be true or false")
	case p.Content.Type == "select" && !slices.Contains(options, value):
		return fmt.Errorf("must be one of %s", strings.Join(options, ", "))
	}
	return nil
}
