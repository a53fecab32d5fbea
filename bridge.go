package yoke

import (
	"github.com/yoke/yoke/internal/bridge"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

func init() {
	bridge.Prepare = func(contract any, name string, data, options any) (bridge.Prepared, error) {
		t := contract.(AnyContract).contractTerms()
		if t == nil {
			return bridge.Prepared{}, errZeroContract
		}
		spec, encoded, err := t.prepare(name, data, options.([]JobOption))
		if err != nil {
			return bridge.Prepared{}, err
		}
		return bridge.Prepared{Name: name, Data: encoded, Opts: wire.JSON(&spec.Options), OnDuplicate: string(spec.onDuplicate)}, nil
	}
	bridge.Refusal = func(added store.Added) error { return resultOf(added).Err }
}
