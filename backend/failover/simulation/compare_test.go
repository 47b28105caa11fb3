package simulation

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/engine"
)

// sameStatus is reflect.DeepEqual, which would take a third of the simulation's time.
func sameStatus(a, b *engine.Status) bool {
	return a.State == b.State && a.Owner == b.Owner && a.Epoch == b.Epoch && a.HighestEpoch == b.HighestEpoch &&
		a.Blocked == b.Blocked && a.Operations == b.Operations && a.Doubts == b.Doubts &&
		a.OwnerFenced == b.OwnerFenced && a.OwnerSwitchedOff == b.OwnerSwitchedOff && a.Handover == b.Handover &&
		a.Relaxed == b.Relaxed && a.StopGrace == b.StopGrace && a.Withheld == b.Withheld &&
		a.Recoveries == b.Recoveries && a.Ailing == b.Ailing &&
		slices.Equal(a.Services, b.Services) && slices.Equal(a.Debts, b.Debts) &&
		slices.Equal(a.Unsettled, b.Unsettled) && slices.Equal(a.Synchronous, b.Synchronous) &&
		slices.EqualFunc(a.Sites, b.Sites, sameSite) && sameBreaker(a.Breaker, b.Breaker) &&
		same(a.Reason, b.Reason) && same(a.Operation, b.Operation) && same(a.Quorum, b.Quorum) && same(a.Pause, b.Pause) &&
		(len(a.Attestations)+len(b.Attestations) == 0 || reflect.DeepEqual(a.Attestations, b.Attestations))
}

func same[T any](a, b *T) bool { return a == b || reflect.DeepEqual(a, b) }

func sameBreaker(a, b engine.Breaker) bool {
	return a.Cooling == b.Cooling && a.Tripped == b.Tripped && slices.Equal(a.Recent, b.Recent)
}

func sameSite(a, b engine.SiteStatus) bool {
	return a.Site == b.Site && a.State == b.State && a.Demoted == b.Demoted && a.Restarted == b.Restarted &&
		a.Excluded == b.Excluded && a.ReturnTried == b.ReturnTried && a.Retired == b.Retired && a.Forgiven == b.Forgiven &&
		a.DeadMenArmed == b.DeadMenArmed && a.ClosedByDeadMan == b.ClosedByDeadMan &&
		a.OpenFor == b.OpenFor && a.Drift == b.Drift &&
		a.NotFollowing == b.NotFollowing && a.Emptied == b.Emptied && a.Lacks == b.Lacks &&
		a.Unconfirmed == b.Unconfirmed && a.Unseen == b.Unseen && a.Behind == b.Behind && a.Replaced == b.Replaced &&
		a.Workload == b.Workload && a.DeadMen == b.DeadMen && slices.Equal(a.Bindings, b.Bindings)
}

func TestTheComparisonOfStatusesMissesNoField(t *testing.T) {
	missesNoField(t, func(a, b engine.Status) bool { return sameStatus(&a, &b) })
	missesNoField(t, sameSite)
	missesNoField(t, sameBreaker)
}

func missesNoField[T any](t *testing.T, equal func(a, b T) bool) {
	for field := range reflect.TypeFor[T]().Fields() {
		var blank, changed T
		require.True(t, equal(blank, changed))
		fillIn(reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index))
		require.False(t, equal(blank, changed), field.Name)
	}
}

func fillIn(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Struct:
		fillIn(v.Field(0))
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
