package writer

import "sync/atomic"

// Era is a run of this server's shared commits, with no Change and no other server's commit among them.
// What a feature remembers of its own writes is the whole truth for as long as the era lasts.
type Era int64

var eras atomic.Int64 // counted for the whole process, so that no two writers have the same

func (w *Writer) beginEra() { w.era.Store(eras.Add(1)) }

// Era returns the present one, as far as this server knows. Only Tx.Era is certain.
func (w *Writer) Era() Era { return Era(w.era.Load()) }
