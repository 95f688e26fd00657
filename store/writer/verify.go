package writer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// Past this many new entries, reading the tree's edge afresh is quicker than following them.
const catchUpEntries = 2048

// ErrHalted says that the ledger has been rolled back or damaged, and nobody has acknowledged it.
var ErrHalted = fault.Unavailable("ledger_halted", "The ledger is halted.")

func errHalted(reason string) error {
	return ErrHalted.Saying("Nothing can be recorded, because %s. "+
		"An admin must find out why, then run `countersign ledger acknowledge-rollback` on a server.", reason)
}

// untrustedError is a reason not to sign on top of the head.
type untrustedError string

func (e untrustedError) Error() string { return string(e) }

// verifyHead gives tx the tree that the locked head describes. If the head
// cannot be trusted it halts every server, by a mark that only a command removes.
func (w *Writer) verifyHead(ctx context.Context, tx *SQLTx) error {
	altered, err := w.verifyWhateverTheSettings(ctx, tx)
	if err == nil && altered != nil {
		return w.refuseSettings(altered)
	}
	return err
}

// verifyWhateverTheSettings leaves tx with only the keys if the settings have been altered.
func (w *Writer) verifyWhateverTheSettings(ctx context.Context, tx *SQLTx) (altered []ledger.Tampering, err error) {
	if tx.Head.Halted != "" {
		return nil, errHalted(tx.Head.Halted)
	}
	if tx.Settings = w.cached.Load(); tx.Settings == nil || tx.Settings.Version != tx.binding.id {
		if tx.Settings, altered, err = w.loadSettings(ctx, tx.Q); err != nil {
			return nil, err
		}
	}
	if w.checkpoint == nil || !bytes.Equal(tx.Head.Checkpoint, w.checkpoint) || tx.Head.Size != w.tree.Size() {
		err = w.catchUp(ctx, tx)
	}
	if err == nil && !w.binds(tx.Head.Checkpoint, tx.binding) {
		err = untrustedError("the ledger's head has lost the seal that ties the settings to it")
	}
	if reason, untrusted := errors.AsType[untrustedError](err); untrusted {
		w.db.Log.Error("the ledger is halted", "reason", reason)
		if err := tx.Q.SetHalted(ctx, string(reason)); err != nil {
			return nil, fmt.Errorf("halt the ledger: %w", err)
		}
		_, err := tx.Conn.Exec(ctx, "COMMIT")
		return nil, errors.Join(errHalted(string(reason)), err)
	}
	tx.tree, tx.origin = w.tree.Fork(), w.origin
	return altered, err
}

// catchUp accepts a head that another process wrote.
func (w *Writer) catchUp(ctx context.Context, tx *SQLTx) error {
	head, err := ledger.OpenCheckpoint(tx.Head.Checkpoint, tx.Settings.Keys[keyring.Checkpoint].Public)
	if err != nil {
		return untrustedError(err.Error())
	}
	if head.Size != tx.Head.Size {
		return untrustedError("the ledger's size is not that of its checkpoint")
	}
	var tree ledger.Tree
	if grown := head.Size - w.tree.Size(); head.Origin == w.origin && grown >= 0 && grown <= catchUpEntries {
		tree = w.tree.Fork()
		for _, leaf := range tx.locked.newLeaves[:min(int(grown), len(tx.locked.newLeaves))] {
			tree.Append(leaf)
		}
	} else {
		tree, err = loadTreeAfter(ReadTiles(ctx, tx.Q).Cached(), w.seen.get(), head)
	}
	switch {
	case errors.Is(err, ledger.ErrHashesMissing):
		return untrustedError(err.Error())
	case err != nil:
		return err
	case tree.Size() != head.Size || tree.Root() != head.Root:
		return untrustedError("the entries do not lead from the last checkpoint that this server saw to the present one")
	}
	w.accept(tree, head.Origin, tx.Head.Checkpoint)
	return nil
}

// loadTreeAfter reads the tree of head, which must extend the checkpoint last seen.
func loadTreeAfter(tiles ledger.TileReader, seen, head ledger.Checkpoint) (ledger.Tree, error) {
	tree, err := ledger.LoadTree(head.Size, tiles)
	if err != nil {
		return tree, err
	}
	if tree.Root() != head.Root {
		return tree, untrustedError("the stored tree is not the one that the ledger's checkpoint signed")
	}
	return tree, checkExtends(tiles, seen, head)
}

// checkExtends returns an untrustedError unless head continues seen, or follows an acknowledged rollback.
func checkExtends(tiles ledger.TileReader, seen, head ledger.Checkpoint) error {
	switch {
	case seen.Size == 0 || head.Generation() > seen.Generation():
		return nil
	case head.Origin != seen.Origin:
		return untrustedError(fmt.Sprintf("the ledger's origin is %s, and this server has seen %s", head.Origin, seen.Origin))
	case head.Size < seen.Size:
		return untrustedError(fmt.Sprintf("the ledger has %d entries, and this server has seen %d", head.Size, seen.Size))
	}
	proof, err := tlog.ProveTree(head.Size, seen.Size, tiles)
	if err != nil {
		return err
	}
	if tlog.CheckTree(proof, head.Size, head.Root, seen.Size, seen.Root) != nil {
		return untrustedError(fmt.Sprintf("the ledger's first %d entries are not those that this server has seen", seen.Size))
	}
	return nil
}

// accept notes a head that is committed and verified.
func (w *Writer) accept(tree ledger.Tree, origin string, checkpoint []byte) {
	changed := !bytes.Equal(checkpoint, w.checkpoint)
	w.tree, w.origin, w.checkpoint = tree, origin, checkpoint
	if changed {
		w.seen.set(checkpoint)
	}
}
