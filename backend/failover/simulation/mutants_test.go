//go:build mutants

package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	only        = flag.String("only", "", "mutate only the conditions whose description matches this pattern")
	mutantSeeds = flag.Int("mutant-seeds", 200, "how many seeds a mutant that passes the scenarios must pass too")
)

// mutantSwitch is faultSwitch for mutants. With none turned on, it prints each that would have changed a value.
// A mutant that never ends is stopped by its processor time, so that a busy machine kills none.
const mutantSwitch = `package engine

import (
	"os"
	"strconv"
	"syscall"
)

var (
	fault, _ = strconv.Atoi(os.Getenv("ENGINE_FAULT"))
	_        = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: 60, Max: 60})
	printed  [1 << 16]bool
)

func forced[T comparable](number int, is, faulty T) T {
	if fault == number {
		return faulty
	}
	if fault == 0 && is != faulty && !printed[number] {
		printed[number] = true
		println("touches", number)
	}
	return is
}
`

// mutant is one condition of the engine's that is taken out: it always has the value that makes it say nothing.
type mutant struct {
	from, to    int // offsets in its file
	value       string
	description string
}

// TestMutants takes each condition out in turn, and lists those that no test misses.
func TestMutants(t *testing.T) {
	sources, mutants := mutate(t)
	unitTests, faulty := buildFaulty(t, "../engine", sources), buildFaulty(t, ".", sources)
	passed, output := unitTests.run(t.Context(), 0)
	require.True(t, passed, output)
	touching := scenariosByMutant(t, faulty)

	wanted := regexp.MustCompile(*only)
	var next, tried, survived atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := int(next.Add(1)); n <= len(mutants); n = int(next.Add(1)) {
				if !wanted.MatchString(mutants[n-1].description) {
					continue
				}
				tried.Add(1)
				if passed, _ := unitTests.run(t.Context(), n); passed && survives(t, faulty, n, touching[n]) {
					survived.Add(1)
					fmt.Println("survives:", mutants[n-1].description)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d of %d mutants survive", survived.Load(), tried.Load())
}

// scenariosByMutant lists the scenarios in which each mutant changes a value. No other can notice it.
// Those that touch the fewest mutants come first, as they are the quickest.
func scenariosByMutant(t *testing.T, faulty faultyEngine) map[int][]string {
	passed, output := faulty.run(t.Context(), 0, "-test.run=^TestScenarios$", "-test.v")
	require.True(t, passed, output)
	touched := map[string][]int{}
	for _, name := range regexp.MustCompile(`--- PASS: TestScenarios/(\S+)`).FindAllStringSubmatch(output, -1) {
		passed, output := faulty.run(t.Context(), 0, onlyScenarios(name[1:]))
		require.True(t, passed, output)
		for _, line := range regexp.MustCompile(`touches (\d+)`).FindAllStringSubmatch(output, -1) {
			number, err := strconv.Atoi(line[1])
			require.NoError(t, err)
			touched[name[1]] = append(touched[name[1]], number)
		}
		require.NotEmpty(t, touched[name[1]], name[1])
	}
	fewer := func(a, b string) int { return cmp.Or(len(touched[a])-len(touched[b]), cmp.Compare(a, b)) }
	touching := map[int][]string{}
	for _, name := range slices.SortedFunc(maps.Keys(touched), fewer) {
		for _, number := range touched[name] {
			touching[number] = append(touching[number], name)
		}
	}
	return touching
}

func onlyScenarios(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "-test.run=^TestScenarios$/^(" + strings.Join(quoted, "|") + ")$"
}

func survives(t *testing.T, faulty faultyEngine, number int, scenarios []string) bool {
	for some := range slices.Chunk(scenarios, 25) {
		if passed, _ := faulty.run(t.Context(), number, onlyScenarios(some), "-test.failfast"); !passed {
			return false
		}
	}
	if *mutantSeeds == 0 {
		return true
	}
	passed, _ := faulty.run(t.Context(), number, "-test.run=^TestSimulation$", fmt.Sprint("-seeds=", *mutantSeeds))
	return passed
}

// mutate returns the engine's sources with a switch at every condition. A mutant's number is its index plus one.
func mutate(t *testing.T) (sources map[string]string, all []mutant) {
	paths, err := filepath.Glob(filepath.Join(engineFolder(t), "*.go"))
	require.NoError(t, err)
	sources = map[string]string{"fault_switch.go": mutantSwitch}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		found := conditionsIn(t, filepath.Base(path), source)
		sources[filepath.Base(path)] = withSwitches(string(source), found, len(all)+1)
		all = append(all, found...)
	}
	return sources, all
}

// conditionsIn finds each operand of && and ||, each other condition of an if or a case, and each verdict in an all.
func conditionsIn(t *testing.T, name string, source []byte) (found []mutant) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, 0)
	require.NoError(t, err)
	add := func(e ast.Expr, value string) {
		if isLogical(e) {
			return // its operands are taken out one by one
		}
		from, to := files.Position(e.Pos()), files.Position(e.End())
		text := strings.Join(strings.Fields(string(source[from.Offset:to.Offset])), " ")
		found = append(found, mutant{from.Offset, to.Offset, value, fmt.Sprintf("%s:%d: %.90s", name, from.Line, text)})
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.BinaryExpr:
			if isLogical(n) {
				add(n.X, fmt.Sprint(n.Op == token.LAND))
				add(n.Y, fmt.Sprint(n.Op == token.LAND))
			}
		case *ast.IfStmt:
			add(n.Cond, "false")
		case *ast.SwitchStmt:
			for _, condition := range casesOf(n) {
				add(condition, "false")
			}
		case *ast.CallExpr:
			for _, part := range verdictsOf(n) {
				add(part, "done")
			}
		}
		return true
	})
	return found
}

func isLogical(e ast.Expr) bool {
	binary, is := ast.Unparen(e).(*ast.BinaryExpr)
	return is && (binary.Op == token.LAND || binary.Op == token.LOR)
}

func casesOf(s *ast.SwitchStmt) (conditions []ast.Expr) {
	if s.Tag != nil {
		return nil
	}
	for _, clause := range s.Body.List {
		conditions = append(conditions, clause.(*ast.CaseClause).List...)
	}
	return conditions
}

func verdictsOf(call *ast.CallExpr) []ast.Expr {
	name, named := call.Fun.(*ast.Ident)
	if !named || name.Name != "all" || call.Ellipsis.IsValid() {
		return nil
	}
	return call.Args
}

func withSwitches(source string, mutants []mutant, firstNumber int) string {
	type insertion struct {
		at, order int
		text      string
	}
	var insertions []insertion
	for i, m := range mutants {
		// Of two that begin or end together, the longer is outside.
		insertions = append(insertions,
			insertion{m.from, -m.to, fmt.Sprintf("forced(%d, ", firstNumber+i)},
			insertion{m.to, -m.from, ", " + m.value + ")"})
	}
	slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Or(a.at-b.at, a.order-b.order) })
	var switched strings.Builder
	done := 0
	for _, i := range insertions {
		switched.WriteString(source[done:i.at] + i.text)
		done = i.at
	}
	return switched.String() + source[done:]
}
