package pmix

import (
	"strings"
	"time"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

func u32(n int) pack.Value { return pack.Uint(pack.TypeUint32, n) }

func u16(n int) pack.Value { return pack.Uint(pack.TypeUint16, n&0xffff) }

func rankValue(n int) pack.Value { return pack.Uint(pack.TypeRank, n) }

func procOf(p wire.Proc) pack.Proc { return pack.Proc{Namespace: p.Job, Rank: uint32(p.Rank)} }

func procArray(procs []wire.Proc) pack.Value {
	return pack.Array(pack.TypeProc, procs, func(w *pack.Writer, p wire.Proc) { w.Proc(procOf(p)) })
}

func wholeJob(namespace string) pack.Proc {
	return pack.Proc{Namespace: namespace, Rank: pack.RankWildcard}
}

// isReserved reports whether a key is one of PMIx's own.
func isReserved(key string) bool { return strings.HasPrefix(key, "pmix.") }

// seconds returns the duration under key, or 0.
func seconds(infos pack.Infos, key string) time.Duration {
	n, _ := infos.Int(key)
	return time.Duration(min(max(n, 0), 1<<32)) * time.Second
}
