package netplan

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	os.Exit(m.Run())
}

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix

	fourNICs = []NIC{
		{"eno1", "52:54:00:12:34:56", true},
		{"eno2", "52:54:00:12:34:57", false},
		{"ens1f0", "0c:c4:7a:1e:a9:5c", false},
		{"ens1f1", "0c:c4:7a:1e:a9:5d", false},
	}
	subnets = map[string]Subnet{
		"pxe":     {CIDR: prefix("10.0.0.0/24")},
		"lcm":     {prefix("10.0.1.0/24"), addr("10.0.1.1"), []netip.Addr{addr("10.0.1.2"), addr("fd00::53")}, 10, 9000},
		"storage": {CIDR: prefix("10.0.2.0/24"), Gateway: addr("10.0.2.1")},
		"six":     {CIDR: prefix("fd00::/64"), Gateway: addr("fd00::")},
	}
)

// site gives out each Subnet's addresses from the eleventh on.
type site map[string]map[string]netip.Addr

func (site) Subnet(name string) (Subnet, error) {
	if subnet, ok := subnets[name]; ok {
		return subnet, nil
	}
	return Subnet{}, fmt.Errorf("there is no Subnet %s", name)
}

func (s site) Address(key, subnet string) (netip.Addr, error) {
	if s[subnet] == nil {
		s[subnet] = map[string]netip.Addr{}
	}
	if _, held := s[subnet][key]; !held {
		next := subnets[subnet].CIDR.Addr()
		for range 11 + len(s[subnet]) {
			next = next.Next()
		}
		s[subnet][key] = next
	}
	return s[subnet][key], nil
}

func (site) LoadBalancer() (netip.Addr, error) { return addr("10.0.9.9"), nil }

func (site) Label(key string) (string, bool) { return "r7", key == "rack" }

func (site) Value(key string) (string, bool) {
	text, has := map[string]string{"domain": "example.org", "sly": "x\nbridges: {}", "word": "open sesame"}[key]
	return text, has
}

func (site) Secret(name string) (Secret, error) {
	return Secret{ID: name + "@1", Value: secret.New(`hunter2 "` + name), Salt: "salt"}, nil
}

func (site) Claim(literal netip.Addr) error {
	if literal == addr("10.0.1.200") {
		return errors.New("10.0.1.200 belongs to another host")
	}
	return nil
}

func render(text string) (File, error) {
	template, err := Parse(text)
	if err != nil {
		return File{}, err
	}
	return template.Render(fourNICs, site{})
}

func testdata(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestBondedHost(t *testing.T) {
	file, err := render(testdata(t, "bonded.tmpl"))
	require.NoError(t, err)
	assert.Equal(t, testdata(t, "bonded.yaml"), file.Content)
	assert.Equal(t, "02529d412ce3dfdc0c2ecc9f5ee49eb714c16201917b3c3ad0ed8a114c059a47", file.Hash,
		"sha256sum testdata/bonded.yaml")
	assert.Empty(t, file.Warnings)
	var placed []string
	for _, p := range file.Placed {
		placed = append(placed, p.Interface+" "+p.Address.String())
	}
	// For eno1, set-name beats the id, pxe.
	assert.Equal(t, []string{"eno1 10.0.0.11/24", "pods fd00::b/64", "storage 10.0.2.11/24", "k8s-lcm 10.0.1.11/24"},
		placed)

	again, err := render(file.Content)
	require.NoError(t, err)
	assert.Equal(t, file, again, "a canonical file is its own canonical form")
}

func verdict(file File, err error) string {
	switch {
	case err != nil:
		return "error: " + strings.ReplaceAll(err.Error(), "\n", "\nerror: ")
	case len(file.Warnings) > 0:
		return "warning: " + strings.Join(file.Warnings, "\nwarning: ")
	default:
		return "ok"
	}
}

func TestMistakes(t *testing.T) {
	datadriven.RunTest(t, "testdata/mistakes.txt", func(_ *testing.T, d *datadriven.TestData) string {
		return verdict(render(d.Input))
	})
}

func TestAGatewayThatEndsInAColon(t *testing.T) {
	file, err := render(
		"ethernets:\n eno1:\n  addresses: [{{ip \"0:six\"}}]\n  gateway6: {{gateway_from_subnet \"six\"}}\n")
	require.NoError(t, err)
	assert.Contains(t, file.Content, `gateway6: "fd00::"`)
}

func TestAliasesCannotExplode(t *testing.T) {
	text := "ethernets:\n  e: &e {routes: [&r {to: 10.7.0.0/16}" + strings.Repeat(", *r", 500) + "]}\n"
	for i := range 500 {
		text += fmt.Sprintf("  e%d: *e\n", i)
	}
	_, err := render(text)
	assert.ErrorContains(t, err, "expands to more than")

	_, err = render(
		"ethernets: {e: {nameservers: {search: [&a " + strings.Repeat("a", 30_000) + strings.Repeat(",*a", 100) + "]}}}")
	assert.ErrorContains(t, err, "expands to more than", "a long text counts as many values")

	large := "ethernets: {e: {addresses: [" + strings.Repeat("10.0.0.1/8,", 12_000) + "]}}\n"
	assert.True(t, strings.HasPrefix(Merge([]string{large}), "network:"))
	assert.True(t, Merge([]string{large, large}) == large+"---\n"+large, "a folder's files share the limit")
}

func TestALongKeyIsRefused(t *testing.T) {
	_, err := render(`{{ip (printf "%300s:lcm" "x" | urlquery | printf "%s:lcm")}}`)
	assert.ErrorContains(t, err, "longer than 250 bytes")

	_, err = render("ethernets:\n  ? " + strings.Repeat("e", 1100) + "\n  : {match: {name: eno1}}\n")
	assert.ErrorContains(t, err, "longer than 250 bytes", "no parser would read the file")
}

func TestRendersDoNotShareState(t *testing.T) {
	template, err := Parse("ethernets: { {{nic 0}}: {} }")
	require.NoError(t, err)
	var renders sync.WaitGroup
	for i := range 64 {
		renders.Go(func() {
			name := fmt.Sprint("eno", i)
			file, err := template.Render([]NIC{{Name: name}}, site{})
			assert.NoError(t, err)
			assert.Equal(t, "network:\n  version: 2\n  ethernets:\n    "+name+": {}\n", file.Content)
		})
	}
	renders.Wait()
}

func BenchmarkRender(b *testing.B) {
	template, err := Parse(testdata(b, "bonded.tmpl"))
	require.NoError(b, err)
	source := site{}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := template.Render(fourNICs, source); err != nil {
			b.Fatal(err)
		}
	}
}
